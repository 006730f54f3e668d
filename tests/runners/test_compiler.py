"""The project's own TypeScript answers questions, contained, and is never needed."""

import json
import time
from contextlib import closing

import pytest

from fixvote.proposals.remedies import Site, remedies
from fixvote.runners.compiler import Compiler
from fixvote.runners.harness import Harness
from fixvote.source.files import read_source
from fixvote.source.patch import changes_of
from fixvote.source.snapshot import Snapshot
from fixvote.support.progress import SILENT, NoteKeeper
from tests.support.testing import edit, needs, slip_versions
from tests.support.typescript import OPTIONS, SETTINGS, install_typescript, needs_typescript, services

CART = """export const old: number = "wrong";

export function total(prices: number[]): number {
  return prices.length + 1;
}
"""
NAME = "src/cart.ts"
each_version = pytest.mark.parametrize("package", ["typescript", "typescript7"])


@pytest.fixture
def compiler_of(repo, start):
    def open_with(files, package="typescript"):
        install_typescript(repo, package)
        return start("true", SETTINGS | files).compiler

    return open_with


@needs_typescript
@each_version
def test_only_a_new_type_error_counts(repo, compiler_of, package):
    compiler = compiler_of({NAME: CART}, package)
    assert not services()
    wrong = edit(repo, "prices.length", "prices.size", NAME)
    assert compiler.new_error(wrong) == f"{NAME}:4: Property 'size' does not exist on type 'number[]'."
    assert not compiler.new_error(edit(repo, "+ 1", "- 1", NAME))
    assert not compiler.new_error(edit(repo, 'number = "wrong"', "number =\n  true", NAME))
    assert compiler.new_error(edit(repo, "prices.length + 1", "false", NAME)).startswith(f"{NAME}:4: Type")
    assert not compiler.new_error(wrong, earlier=wrong)
    assert len(services()) == 1


@needs_typescript
@each_version
def test_the_config_that_lists_a_file_is_found_through_references(repo, compiler_of, package):
    configs = {
        "tsconfig.json": {"files": [], "references": [{"path": "./tsconfig.app.json"}]},
        "tsconfig.app.json": {"compilerOptions": OPTIONS, "include": ["src"]},
    }
    files = {NAME: CART, "tool.ts": CART} | {name: json.dumps(config) for name, config in configs.items()}
    compiler = compiler_of(files, package)
    assert compiler.new_error(edit(repo, "+ 1", "+ nothing", NAME))
    assert not compiler.new_error(edit(repo, "+ 1", "+ nothing", "tool.ts"))


@needs_typescript
def test_the_names_that_fit_a_type(repo, compiler_of):
    code = """interface Box { width: number; depth: number; label: string; fit: "in" | "out" }
const LIMIT = 1, MARGIN = 2, TITLE = "a";
export function size(box: Box, text: string): number {
  pack({ wdth: 1, depth: 2 });
  return box.fit === "in" ? box.width + LIMIT : text.indexOf("a");
}
declare function pack(options: { width?: number; depth?: number }): void;
declare function pack(isTight: boolean): void;
"""
    compiler, project = compiler_of({NAME: code}), Snapshot(repo.path, [NAME])
    fitting = compiler.fitting_names(project.target_at(project.read(NAME), 4))
    assert (fitting["width"], fitting["LIMIT"], fitting['"in"']) == (["depth"], ["MARGIN"], ['"out"'])
    assert fitting["wdth"] == ["width"]
    assert {"lastIndexOf", "search"} <= set(fitting["indexOf"])
    assert {"includes", "charCodeAt", "length"}.isdisjoint(fitting["indexOf"])


# `«a→b»` is `a` in the code with the error, and `b` after its first remedy.
MENDED = [
    "function f(o?: { n: number }) { return o«→?».n; }",
    "function f(o?: { n: number }): number { return o«→?».n«→ ?? 0»; }",
    "function f(o: { a?: string[] }) { return «→(»o.a«→?».length«→ ?? 0)» > 1; }",
    "function f(m: Map<string, string>): string { return m.get('a')«→?».trim()«→ ?? ''»; }",
    "function f(a?: number[]) { return a«→?.»[0]; }",
    "function f(done?: () => void) { done«→?.»(); }",
    "function f(n: number | null) { return 2 * «→(»n«→ ?? 0)»; }",
    "function f(a: number[]): number { return a.pop()«→ ?? 0»; }",
    'function f(s?: string) { return parseInt(s«→ ?? ""»); }',
    "function f(a?: string[]) { const b: string[] = a«→ ?? []»; return b; }",
    "function f(o?: { n: number }) { return ['😀', o«→?».n]; }",
    "async function f(p: Promise<number>) { return ['😀', 2 * «→await »p]; }",
    "«→async »function f(p: Promise<number>) { return await p; }",
    "class A { n = 1; f() { return «→this.»n; } }",
    "function f() { «const→let» n = 1; n += 1; return n; }",
    "class A {}\nfunction f() { return «→new »A(); }",
]


@needs_typescript
def test_the_first_remedy_for_a_type_error_is_the_code_that_was_meant(repo, compiler_of):
    versions = {f"src/a{n}.ts": slip_versions(f"export {{}};\n{code}\n") for n, code in enumerate(MENDED)}
    compiler = compiler_of({name: wrong for name, (wrong, _) in versions.items()})
    project, found = Snapshot(repo.path, versions), {}
    for name in versions:
        error = compiler.errors(file := project.read(name))[0]
        remedy = next(remedies(Site(error, file, project, {}, compiler)), None)
        found[name] = remedy and changes_of(remedy.edits)[0].after.decode()
    assert found == {name: right for name, (_, right) in versions.items()}


@needs_typescript
def test_a_fix_that_only_silences_an_error_is_not_offered(repo, compiler_of):
    compiler = compiler_of({NAME: 'export const n = "a" as number;\nexport const m = missing(1);\n'})
    errors = compiler.errors(file := read_source(repo.path / NAME))
    assert [list(compiler.fixes(error, file)) for error in errors] == [[], []]


def test_without_typescript_nothing_starts(repo, start):
    compiler = start("true", SETTINGS | {NAME: CART}, progress=(progress := NoteKeeper(SILENT))).compiler
    assert not compiler.new_error(edit(repo, "+ 1", "+ nothing", NAME))
    assert not services() and not progress.notes


def with_package(source):
    package = {"node_modules/typescript/package.json": "{}", "node_modules/typescript/index.js": source}
    return SETTINGS | {NAME: CART} | package


@needs("node")
@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("exports.version = '7.0.2';", "typescript/sync"),
        ("throw new Error('half installed');", "half installed"),
        ("for (;;);", "it gave no answer in"),
        ("require('fs').writeFileSync(__dirname + '/../../mark', ''); throw new Error('written');", "/mark"),
    ],
)
def test_a_service_that_fails_is_noted_and_leaves_nothing(repo, start, source, said):
    harness, progress = start("true", with_package(source)), NoteKeeper(SILENT)
    deadline = time.monotonic() + (2 if "for (;;)" in source else 300)
    with closing(Compiler(harness.bench.scratch, harness.pacing, deadline, progress)) as compiler:
        for wrong in ("+ nothing", "+ other"):
            assert not compiler.new_error(edit(repo, "+ 1", wrong, NAME))
        assert not services()
    (note,) = progress.notes
    assert said in note and not (repo.path / "mark").exists()
    assert not harness.bench.report().refused


@needs_typescript
@pytest.mark.parametrize("has_answered", [False, True])
@each_version
def test_the_service_ends_with_the_job(repo, has_answered, package):
    install_typescript(repo, package)
    repo.write(SETTINGS | {NAME: CART})
    with Harness(repo.path, repo.path, "true", deadline=time.monotonic() + 300) as harness:
        harness.compiler.warm_up([repo.path / NAME])
        assert not has_answered or harness.compiler.errors(read_source(repo.path / NAME))
        while not (running := services()) and harness.bench.time_left():
            time.sleep(0.01)
        running += running[0].children()
    assert not any(process.is_running() for process in running)
