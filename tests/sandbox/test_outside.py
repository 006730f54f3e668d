"""Builds and dependencies outside the project: they work in the copy, and the user's are never written to."""

import json
import os
import subprocess

import pytest

from fixvote.sandbox import folders, references
from fixvote.sandbox.copying import replace_paths
from fixvote.sandbox.footprint import Footprint
from tests.support.testing import SCRIPT, edit, fix, needs, snapshot

CARGO = "[package]\nname = '{}'\nversion = '0.1.0'\nedition = '2021'\n"
RUST = "pub fn two() -> u32 { 3 }\n#[test]\nfn is_two() { assert_eq!(two(), 2); }\n"
CARGO_TEST = "cargo test --offline --lib"
C = "int main(void) { return 3; }\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def repairs(repo, start, tmp_path):
    """The user runs the command once. Then a fix passes in the copy, and none of the user's files change."""

    def repairs(command, *change, watched=tmp_path):
        assert subprocess.run(["bash", "-c", command], cwd=repo.path, capture_output=True).returncode
        before = snapshot(watched)
        verdict = start(command).run(edit(repo, *change))
        assert verdict.outcome == "passed", verdict.output
        assert snapshot(watched) == before

    return repairs


@needs("cargo")
@pytest.mark.parametrize("where", ["project", "linked", "parent", "home", "variable", "flag", "symlink"])
def test_cargo_never_builds_in_the_users_target_folder(repo, repairs, tmp_path, monkeypatch, where):
    repo.write({"Cargo.toml": CARGO.format("shop"), "src/lib.rs": RUST})
    shared, command = tmp_path / "shared", CARGO_TEST
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CARGO_TARGET_DIR", raising=False)
    places = {"project": repo.path / ".cargo", "parent": tmp_path / ".cargo"}
    if where == "variable":
        monkeypatch.setenv("CARGO_TARGET_DIR", str(shared))
    elif where == "flag":
        command += f" --target-dir {shared}"
    elif where == "symlink":
        shared.mkdir()
        (repo.path / "target").symlink_to(shared)
    else:
        write(places.get(where, tmp_path / where), {"config.toml": f"[build]\ntarget-dir = '{shared}'\n"})
    if where == "linked":
        (repo.path / ".cargo").symlink_to(tmp_path / "linked")
    (tmp_path / "home").mkdir(exist_ok=True)
    repairs(command, "{ 3 }", "{ 2 }", "src/lib.rs", watched=shared)  # Cargo writes in its home
    assert (shared / "debug").is_dir()


@needs("make", "cc")
@pytest.mark.parametrize("out", ["{}/out", "../out", "$(HOME)/out"])
def test_make_never_builds_in_the_users_folder(repo, repairs, tmp_path, monkeypatch, out):
    monkeypatch.setenv("HOME", str(tmp_path))
    rules = "test: $(OUT)/app\n\t$<\n$(OUT)/app: main.c\n\tmkdir -p $(OUT) && cc -o $@ $<\n"
    repo.write({"main.c": C, "Makefile": f"OUT = {out.format(tmp_path)}\n{rules}"})
    repairs("make test", "3", "0", "main.c")


@needs("cmake", "make", "cc")
@pytest.mark.parametrize(
    "command", ["make -C {0}/elsewhere && {0}/elsewhere/app", "cd ../elsewhere && make && ./app"]
)
def test_a_cmake_build_outside_the_project_builds_the_candidate(repo, repairs, tmp_path, command):
    lists = "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nadd_executable(app main.c)\n"
    repo.write({"main.c": C, "CMakeLists.txt": lists})
    subprocess.run(["cmake", "-S", repo.path, "-B", tmp_path / "elsewhere"], check=True, capture_output=True)
    repairs(command.format(tmp_path), "3", "0", "main.c")


@pytest.mark.parametrize(
    "text",
    [
        "<build><directory>/x/y</directory></build>",
        'layout.buildDirectory.set(file("/x/y"))',
        "buildDir = '/x/y'",
        '{"compilerOptions": {"outDir": "/x/y/"}}',
        "<BaseOutputPath>/x/y</BaseOutputPath>",
        "toxworkdir = /x/y",
        "cmake -S . -B /x/y",
        "javac -g -d /x/y Main.java",
        "cargo test --config 'build.target-dir=\"/x/y\"'",
    ],
)
def test_each_tools_output_setting_is_read(text):
    assert list(references.outputs(text, "/project", Footprint())) == [("/x/y", "/x/y")]


@pytest.mark.parametrize("text", ["CHECKOUT_DIR=/x/y", "python -B /x/y", "outDir: 'dist'"])
def test_other_paths_are_not_taken_for_output_outside(text):
    assert not list(references.outputs(text, "/project", Footprint()))


@needs("cargo")
@pytest.mark.parametrize("workspace", [False, True])
def test_a_crate_beside_the_project_resolves(repo, repairs, tmp_path, workspace):
    write(tmp_path, {"utils/Cargo.toml": CARGO.format("utils"), "utils/src/lib.rs": ""})
    if workspace:
        write(tmp_path, {"other/Cargo.toml": CARGO.format("other"), "other/src/lib.rs": ""})
        write(tmp_path, {"Cargo.toml": "[workspace]\nmembers = ['project', 'other']\nresolver = '2'\n"})
    manifest = CARGO.format("shop") + "[dependencies]\nutils = { path = '../utils' }\n"
    repo.write({"Cargo.toml": manifest, "src/lib.rs": RUST})
    repairs(CARGO_TEST, "{ 3 }", "{ 2 }", "src/lib.rs")


@needs("node")
@pytest.mark.parametrize("layout", ["beside", "linked package", "linked modules", "installed"])
def test_a_package_that_loads_the_project_loads_the_candidate(repo, repairs, tmp_path, layout):
    name = "../lib" if layout == "beside" else "lib"
    repo.write({"index.js": "exports.two = 3;\n", "test.js": f"process.exit(require('{name}').two - 2);\n"})
    modules = (tmp_path / "store" if layout == "linked modules" else repo.path) / "node_modules"
    modules.mkdir(parents=True)
    if layout in ("beside", "linked package"):
        write(tmp_path, {"lib/index.js": "module.exports = require('../project');\n"})
        if layout == "linked package":
            (modules / "lib").symlink_to("../../lib")
    else:
        write(modules, {"lib/index.js": "module.exports = require('own');\n"})
        (modules / "own").symlink_to(os.path.relpath(repo.path, modules))
    if layout == "linked modules":
        (repo.path / "node_modules").symlink_to(modules)
    repairs("node test.js", "3", "2", "index.js")


def test_a_large_composer_vendor_is_copied_because_it_finds_the_project_by_its_real_path(
    repo, repairs, monkeypatch
):
    monkeypatch.setattr(folders, "MAX_FILES", 1)
    repo.write({".gitignore": "vendor\n", "vendor/composer/autoload_real.php": "", "vendor/autoload.php": ""})
    repo.write({"a.php": "3"})
    repairs("cd -P vendor && grep 2 ../a.php", "3", "2", "a.php")


@pytest.mark.parametrize(
    "path", ["'../data/n.json'", "Path(__file__).resolve().parents[1] / 'data' / 'n.json'"]
)
def test_data_beside_the_project_is_there_and_unnamed_folders_are_not(repo, start, tmp_path, path):
    write(tmp_path, {"data/n.json": json.dumps([2, 4]), "private/notes": ""})
    check = (
        "import json, os\nfrom pathlib import Path\nfrom calc import mean\n"
        f"assert mean(json.load(open({path}))) == 3\n"
        "assert sorted(os.listdir(os.pardir)) == ['data', 'project']\n"
    )
    assert start("python check.py", SCRIPT | {"check.py": check}).run(fix(repo)).outcome == "passed"


def test_the_project_named_from_the_home_folder_is_the_copy(repo, start, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    harness = start("grep -q '+ 0' ~/project/calc.py && grep -q '+ 0' $HOME/project/calc.py", SCRIPT)
    assert harness.run(fix(repo)).outcome == "passed"


@needs("cc")
def test_a_test_that_names_the_built_program_runs_the_candidates(repo, repairs, tmp_path):
    repo.write({"main.c": C, "check.py": f"import subprocess\nsubprocess.check_call('{tmp_path}/app')\n"})
    repairs(f"cc -o {tmp_path}/app main.c && python check.py", "3", "0", "main.c")


def test_only_whole_paths_are_replaced():
    others = "<rootDir>/app @/app ./app /apple /x/app $(TOP)/app"
    assert replace_paths(f"-I/app/a '/app' {others}", {"/app": "/new"}) == f"-I/new/a '/new' {others}"
    assert replace_paths("sqlite:////app/db", {"/app": "/new"}) == "sqlite:////new/db"


def test_maven_does_not_install_a_candidate(start):
    harness = start('mvn() { echo "$@"; }; mvn -q install && false')
    assert harness.reproduce().output == "-q install -Dmaven.install.skip=true"
