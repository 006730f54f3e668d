"""Other languages' real runners, each on a tiny project."""

import subprocess

import pytest

from fixvote.errors import BadInput
from fixvote.locating.ranking import locate
from fixvote.source.targets import resolve_target
from tests.support.testing import edit, fix, needs, snapshot

NODE = {
    "calc.js": "exports.mean = function (a, b) {\n  return (a + b) / (2 + 1);\n};\n"
    "exports.unused = () => { return 1; };\n",
    "calc.test.js": "const assert = require('assert'), { test } = require('node:test');\n"
    "test('averages', () => {\n  assert.strictEqual(require('./calc').mean(2, 4), 3);\n});\n",
    "package.json": '{"scripts": {"test": "node --test"}}',
}
GO = {
    "calc.go": "package calc\n\nfunc mean(a, b int) int {\n\treturn (a + b) / (2 + 1)\n}\nfunc unused() {}\n",
    "calc_test.go": 'package calc\n\nimport "testing"\n\nfunc TestMean(t *testing.T) {\n'
    '\tif got := mean(2, 4); got != 3 {\n\t\tt.Errorf("got %d, want 3", got)\n\t}\n}\n',
    "go.mod": "module calc\n\ngo 1.18\n",
}
RUST = {
    "src/lib.rs": "pub fn mean(a: i32, b: i32) -> i32 {\n    (a + b) / (2 + 1)\n}\npub fn unused() {}\n"
    "#[cfg(test)]\nmod tests {\n    #[test]\n    fn averages() {\n"
    "        assert_eq!(super::mean(2, 4), 3);\n    }\n}\n",
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
}
C = {
    "calc.c": "int mean(int a, int b) {\n    return (a + b) / (2 + 1);\n}\nint unused(void) { return 1; }\n",
    "test.c": "#include <assert.h>\nint mean(int, int);\nint main(void) {\n    assert(mean(2, 4) == 3);\n}\n",
    "Makefile": "check: t\n\t./t\nt: calc.o test.o\n\t$(CC) -o t $^\n",
}


@pytest.mark.parametrize(
    ("command", "files", "told"),
    [
        pytest.param("npm test", NODE, "2 !== 3", marks=needs("npm"), id="npm"),
        pytest.param("go test ./...", GO, "got 2, want 3", marks=needs("go"), id="go"),
        pytest.param("cargo test --offline --lib", RUST, "left: 2", marks=needs("cargo"), id="cargo"),
        pytest.param("make", C, "mean(2, 4) == 3", marks=needs("make", "cc"), id="make"),
    ],
)
def test_from_failure_to_pass(repo, start, command, files, told):
    source = next(iter(files))
    harness = start(command, files, timeout=240)
    before = snapshot(repo.path)
    failure = harness.reproduce()
    assert told in failure.output and "mean(2, 4)" in failure.test_source
    (suspect,) = locate(harness, failure)
    assert suspect.target.function.bare_name == "mean" and harness.reaches(suspect.target)
    assert not harness.reaches(resolve_target(f"{source}::unused", repo.path))
    assert harness.run(fix(repo, source)).outcome == "passed"
    assert harness.run(edit(repo, "+ 1)", "+ 2)", source)).outcome == "failed"
    assert snapshot(repo.path) == before


@needs("make", "cc")
def test_a_broken_build_is_a_failure_only_if_its_error_has_a_place(start):
    assert start("make", C | {"calc.c": "int mean( {"}).reproduce().errors[0].path == "calc.c"
    with pytest.raises(BadInput, match=r"before any test runs: .*undefined reference"):
        start("make", C | {"calc.c": "int other;"}).reproduce()


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("make", marks=needs("make", "cc")),
        pytest.param("cmake --build build && build/t", marks=needs("cmake", "make", "cc")),
    ],
)
def test_the_users_own_build_is_never_stale_nor_touched(repo, start, command):
    repo.write(C | {"CMakeLists.txt": "project(c C)\nadd_executable(t calc.c test.c)\n"})
    configure = "cmake -B build; " if "cmake" in command else ""
    subprocess.run(configure + command, shell=True, cwd=repo.path, capture_output=True)
    before = snapshot(repo.path)
    harness = start(command)
    outcomes = [harness.run(edit(repo, "+ 1)", f"+ {n})", "calc.c")).outcome for n in (2, 0, 3)]
    assert outcomes == ["failed", "passed", "failed"]
    assert snapshot(repo.path) == before


@pytest.mark.parametrize(
    ("command", "files", "constant"),
    [
        pytest.param("node --test", NODE, "const RATE = 3;", marks=needs("node"), id="node"),
        pytest.param("make", C, "#define RATE 3", marks=needs("make", "cc"), id="make"),
    ],
)
def test_a_statement_is_reached_if_its_file_is_used(repo, start, command, files, constant):
    source = next(iter(files))
    idle = source.replace("calc", "idle")
    harness = start(command, files | {source: f"{constant}\n{files[source]}", idle: f"{constant}\n"})
    assert harness.reaches(resolve_target(f"{source}:1", repo.path))
    assert not harness.reaches(resolve_target(f"{idle}:1", repo.path))
