"""Every language goes through the same checks. Its cases are in cases/LANGUAGE.toml."""

import difflib
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixvote.errors import BadInput
from fixvote.models.protocol import Reply
from fixvote.proposals.prompt import fenced
from fixvote.proposals.replies import read_reply
from fixvote.source.bug import Bug
from fixvote.source.context import nearby_definitions
from fixvote.source.files import decode_source
from fixvote.source.functions import find_functions, functions_in
from fixvote.source.keys import vote_key
from fixvote.source.languages import LANGUAGES, language_named, language_of
from fixvote.source.patch import changes_of
from fixvote.source.splice import splice
from fixvote.source.targets import Target, resolve_target, spell_target
from fixvote.source.tokens import CLOSERS, OPENERS, code_tokens, lex, parses

CASES = {
    name: tomllib.loads((Path(__file__).parent / f"cases/{name}.toml").read_text("utf-8"))
    for name in LANGUAGES
}
every_language = pytest.mark.parametrize("language", LANGUAGES)


def sample_file(language):
    return decode_source(CASES[language]["source"].encode(), CASES[language]["file"])


def fix_target(language, folder):
    case = CASES[language]
    (folder / case["file"]).write_bytes(case["source"].encode())
    return resolve_target(f"{case['file']}::{case['fix']['target']}", folder)


def respaced(code, language, random):
    """The same code with other spaces, comments, blank lines and depth of indentation."""
    comment = "# note" if language in ("python", "ruby") else "// note"
    tokens = [token for token in lex(code, language) if token.kind != "comment"]
    parts, depth = [tokens[0].text], random.choice([1, 2, 3])
    for before, token in pairwise(tokens):
        gap = code[before.end : token.start]
        if "\n" in gap:
            line_end = "" if before.text.startswith("<<") else random.choice(["", "  ", f" {comment}"])
            indent = gap.rpartition("\n")[2] * depth
            gap = line_end + random.choice(["\n", "\n\n", f"\n{comment}\n"]) + indent
        elif gap or before.text in (*OPENERS, ",") or token.text in CLOSERS:
            gap = " " * random.randint(1, 3)
        parts += [gap, token.text]
    return "".join(parts)


@every_language
def test_every_form_of_function_is_found(language):
    file = sample_file(language)
    functions = functions_in(file)
    assert file.language == language
    assert [function.name for function in functions] == CASES[language]["functions"]
    for function in functions:
        assert parses(function.code, language), function.code
        assert find_functions(function.code, language)[0].bare_name == function.bare_name


@every_language
def test_every_function_can_be_named(language, tmp_path):
    file = fix_target(language, tmp_path).file
    functions = functions_in(file)
    for function in functions:
        spec = spell_target(file.path.name, function, functions, language)
        assert resolve_target(spec, tmp_path).function == function


@every_language
def test_a_careless_reply_changes_only_what_it_fixes(language, tmp_path):
    target, case = fix_target(language, tmp_path), CASES[language]["fix"]
    reply = Reply(0, "Fix it\n\n" + fenced(case["reply"], language))
    sample = read_reply(reply, Bug(language, target.function.code), filters=True)
    assert sample.rejection is None
    (change,) = changes_of(splice(target, sample.code, sample.imports))
    diff = difflib.unified_diff(change.before.decode().split("\n"), change.after.decode().split("\n"), n=0)
    assert [line for line in list(diff)[2:] if line[0] != "@"] == case["diff"].splitlines()

    target.file.path.write_bytes(change.after)
    fixed = resolve_target(f"{target.file.path}::{case['target']}", tmp_path)
    assert splice(fixed, sample.code, sample.imports) == ()


@every_language
def test_context_holds_what_the_function_uses(language, tmp_path):
    context = nearby_definitions(fix_target(language, tmp_path))
    lines = [line.strip() for text in context for line in text.split("\n") if "def initialize" not in line]
    assert sorted(lines) == sorted(CASES[language]["fix"]["context"])


@every_language
def test_vote_keys(language):
    case = CASES[language]["keys"]
    assert len({vote_key(code, language, case["buggy"]) for code in case["same"]}) == 1
    assert len({vote_key(code, language, case["buggy"]) for code in case["different"]}) == len(
        case["different"]
    )


@every_language
@settings(max_examples=15)
@given(random=st.randoms(use_true_random=True), encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_reformatting_changes_neither_the_key_nor_the_file(language, random, encoding):
    ends = random.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    text = "".join(line + random.choice(ends) for line in CASES[language]["source"].splitlines())
    file = decode_source(random.choice([text, text.rstrip()]).encode(encoding), CASES[language]["file"])
    assert file.encode(file.text) == file.data
    assert [f.code for f in functions_in(file)] == [f.code for f in functions_in(sample_file(language))]
    for function in functions_in(file):
        code = respaced(function.code, language, random)
        assert vote_key(code, language, function.code) == vote_key(function.code, language, function.code)
        assert splice(Target(file, function), function.code) == ()
        assert splice(Target(file, function), code) == ()


@every_language
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_the_spliced_function_is_the_replys_code(language, random):
    file = sample_file(language)
    function = random.choice([f for f in functions_in(file) if f.code.count("\n") > 1])
    lines = function.code.split("\n")
    row, other = random.randrange(1, len(lines)), random.randrange(1, len(lines))
    lines[row : row + random.randint(0, 2)] = random.choice([[], [lines[other]], ["    " + lines[row]]])
    code = "\n".join(lines).rstrip()
    edits = splice(Target(file, function), code)
    assert all(function.start <= edit.start <= edit.end <= function.end for edit in edits)
    after = changes_of(edits)[0].after if edits else file.data
    if parses(code, language) and find_functions(code, language)[0].code == code:
        (spliced, *_) = (
            f for f in functions_in(decode_source(after, file.path)) if f.start == function.start
        )
        assert vote_key(spliced.code, language, code) == vote_key(code, language, code)


@every_language
@settings(max_examples=30)
@given(code=st.text("ab1 \n\t\"'`\\/*#(){}<>-=.;:é", max_size=40))
def test_any_text_can_be_lexed(language, code):
    tokens = lex(code, language)
    assert all(code[token.start : token.end] == token.text for token in tokens)
    texts = [token.text for token in tokens if token.kind != "comment" and token.text != ";"]
    layout = (";", "<newline>", "<indent>", "<dedent>")
    assert [text for text in code_tokens(code, language) if text not in layout] == texts
    assert isinstance(vote_key(code, language, ""), str)


def test_tokens_keep_pythons_blocks_but_not_its_line_wrapping():
    inside = code_tokens("for a in b:\n    f(a,\n  b)\n    g()", "python")
    assert inside == code_tokens("for a in b:\n\n\tf(a, b)  # c\n\tg \\\n()", "python")
    assert inside != code_tokens("for a in b:\n    f(a, b)\ng()", "python")


@pytest.mark.parametrize(
    ("usual", "spaced"),
    [
        (
            "@java.lang.Override\nvoid f() { a.b(1.5f); }",
            "@ java . lang . Override void f ( ) { a . b ( 1.5f ) ; }",
        ),
        ("public Box(int[] a) {}", "public Box ( int [ ] a ) { }"),
        ("List<List<T>> f();", "List < List < T > > f ( ) ;"),
    ],
)
def test_java_on_one_spaced_line(usual, spaced):
    assert code_tokens(usual, "java") == code_tokens(spaced, "java")
    assert parses(spaced, "java")
    assert len(find_functions(spaced, "java")) == 1


def test_java_operators_that_datasets_split():
    assert code_tokens("f(a -> b << 1, C::d...)", "java") == code_tokens(
        "f ( a - > b < < 1 , C : : d . . . )", "java"
    )


def test_python_is_checked_strictly_and_silently(recwarn):
    assert not parses("def f():\n    a = 1\n      b = 2", "python")
    assert parses("def f():\n    return '\\d'", "python")
    assert not recwarn


def test_threads_do_not_share_a_parser():
    file = sample_file("java")
    with ThreadPoolExecutor(4) as pool:
        assert all(found == functions_in(file) for found in pool.map(functions_in, [file] * 40))


def test_names_of_languages():
    assert [language_named(name).name for name in ("C++", "js", "c#")] == ["cpp", "javascript", "csharp"]
    assert [language_of(path) for path in ("a/B.TSX", "a.py/notes", "py")] == ["typescript", None, None]
    with pytest.raises(BadInput, match=r"'cobol'; supported: python"):
        language_named("cobol")


def test_no_grammar_loads_on_import():
    script = "import sys, fixvote.proposals.replies; sys.exit('tree_sitter_' in str(list(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
