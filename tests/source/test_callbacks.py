"""Anonymous functions and the scripts of components are found, read from a reply, and patched."""

import shutil

import pytest

import fixvote
from fixvote.models.protocol import Reply
from fixvote.precedents.pairs import pair_versions
from fixvote.proposals.prompt import fenced
from fixvote.proposals.replies import read_reply
from fixvote.source.bug import Bug
from fixvote.source.callbacks import functions_and_callbacks
from fixvote.source.files import decode_source
from fixvote.source.patch import changes_of
from fixvote.source.splice import splice
from fixvote.source.statements import innermost
from fixvote.source.targets import Target, resolve_target

VUE = """\
<template><p title="é">{{ it's 9 }}</p></template>
<!-- <script>function old() { return 9 }</script> -->
<script>
export default {
  methods: {
    half(a) { return a / 7 },
  },
}
</script>
<script setup lang="ts" generic="T extends Array<number>">
const total = computed((): number => a + 7)
const rest = a - 7
function add(a: number): number {
  return a + 7
}
</script>
<style>p { top: 9px }</style>
"""
SVELTE = """\
<svelte:head><script type="application/ld+json">{"a": 9}</script><script src="a.js" /></svelte:head>
<script>
\texport let a = 7;
\t$: total = a - 7;
\tfunction add(b) {
\t\treturn a + 7;
\t}
</script>
<p>{total} 9</p>
"""
# Each 7 is in a target, and no 9 is.
FILES = {
    "a.js": "app.listen(9);\napp.get('/a', (req, res) => {\n  res.json(7);\n});\n"
    "app.use(function log(req) {\n  return 7;\n});\nconst table = [x => x + 7];\n"
    "app.post('/b', async () => {\n  const inner = () => 7;\n  return inner() + 7;\n});\n"
    "export default defineHandler(async (event) => {\n  return 7;\n});\n",
    "b.ts": "const n = 9;\nexport default async (a: number) => {\n  return a + 7;\n};\n",
    "a.py": "N = 9\nhalf = lambda a: a / 7\nregister('x', lambda a: a + 7)\n",
    "a.go": "package a\n\nvar n = 9\n\nvar cmd = &Command{\n\tRun: func() int {\n\t\treturn 7\n\t},\n}\n",
    "a.rb": "set :port, 9\nget '/a' do\n  7\nend\nclass A\n  scope :new, -> { where(age: 7) }\nend\n",
    "a.php": "<?php\n$n = 9;\nRoute::get('/a', function () {\n    return 7;\n});\n$f = fn($a) => $a + 7;\n",
    "A.java": "class A {\n  int n = 9;\n  static final Op ADD = a -> a + 7;\n}\n",
    "A.cs": 'var app = Build(9);\napp.MapGet("/a", () => 7);\n',
    "a.rs": "const N: u8 = 9;\nstatic F: fn(u8) -> u8 = |a| a + 7;\n",
    "a.cpp": "int n = 9;\nauto f = [](int a) { return a + 7; };\n",
    "A.vue": VUE,
    "A.svelte": SVELTE,
}


def patched(target, reply):
    bug = Bug(target.file.language, target.function.code, owner=target.function.owner)
    sample = read_reply(Reply(0, reply), bug, filters=True)
    assert sample.rejection is None, reply
    (change,) = changes_of(splice(target, sample.code, sample.imports))
    return change.after.decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("path", FILES)
def test_a_reply_changes_the_callback_and_nothing_else(path, newline):
    text = FILES[path].replace("\n", newline)
    file = decode_source(text.encode(), path)
    found = functions_and_callbacks(file)
    assert not any("9" in function.code for function in found)
    for at in (at for at, character in enumerate(text) if character == "7"):
        function = innermost(found, text.count("\n", 0, at) + 1)
        code = text[function.start : at] + "8" + text[at + 1 : function.end]
        assert patched(Target(file, function), fenced(code)) == f"{text[:at]}8{text[at + 1 :]}"


def test_neither_a_module_wrapper_nor_a_closure_in_a_function_is_a_callback():
    text = "(function () {\n  function f() { return [].map(a => a); }\n" + "  g();\n" * 100 + "})();\n"
    assert [found.name for found in functions_and_callbacks(decode_source(text.encode(), "a.js"))] == ["f"]


def test_a_component_is_in_the_language_of_its_script():
    assert decode_source(VUE.encode(), "A.vue").language == "typescript"
    assert decode_source(SVELTE.encode(), "A.svelte").language == "javascript"
    assert functions_and_callbacks(decode_source(b"<p>function f() {}</p>", "A.vue")) == []


@pytest.mark.parametrize("markup", ["", "<p>a</p>\n\n<p>b</p>\n"])
def test_an_import_and_a_constant_go_inside_the_script(tmp_path, markup):
    (tmp_path / "A.svelte").write_text(
        f"{markup}<script>\n\tfunction f() {{\n\t\treturn 1;\n\t}}\n</script>\n"
    )
    reply = "import { g } from './g';\nconst N = 2;\nfunction f() {\n  return g(N);\n}"
    after = patched(resolve_target("A.svelte::f", tmp_path), fenced(reply))
    script = after.removeprefix(f"{markup}<script>\n").removesuffix("</script>\n")
    lines = ["import { g } from './g';", "const N = 2;", "function f() {", "\treturn g(N);", "}"]
    assert list(filter(None, script.split("\n"))) == [f"\t{line}" for line in lines]


@pytest.mark.parametrize(("name", "old"), [("add", "return a + 7"), ("rest", "a - 7")])
def test_a_reply_may_keep_the_script_tags(tmp_path, name, old):
    (tmp_path / "A.vue").write_text(VUE, "utf-8")
    after = VUE.replace(old, old.replace("7", "8"))
    reply = fenced(after[after.index("<script setup") :], "vue")
    assert patched(resolve_target(f"A.vue::{name}", tmp_path), reply) == after


def test_a_fix_in_a_component_is_mined():
    before, after = (decode_source(text.encode(), "A.vue") for text in (VUE, VUE.replace("n a + 7", "n a")))
    assert [new.function.name for _, new in pair_versions(before, after).changed] == ["add"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_a_failing_route_is_located_and_repaired(repo, answers):
    handler = "route('/total', (a, b) => {\n  return a - b;\n});"
    app = f"const {{ route }} = require('./router');\n\n{handler}\n\nroute('/ping', () => 'pong');\n"
    router = "const table = {};\nmodule.exports = { table, route: (path, f) => { table[path] = f; } };\n"
    test = "require('./app');\nrequire('assert').equal(require('./router').table['/total'](1, 2), 3);\n"
    repo.commit("Start", {"app.js": app, "router.js": router, "test.js": test})
    answers([fenced(handler.replace("-", "+"))] * 2)
    repair = fixvote.fix(cwd=repo.path, test="node test.js", samples=2, shots=0)
    assert repair.status == "verified"
    repair.apply()
    assert (repo.path / "app.js").read_text() == app.replace("-", "+")
