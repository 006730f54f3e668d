import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixvote.models.protocol import Reply
from fixvote.proposals.replies import read_code, read_reply
from fixvote.source.bug import Bug

BUGGY = "def mean(xs):\n    total = sum(xs)\n    count = len(xs) + 1\n    return total / count"
FIXED = BUGGY.replace(" + 1", "")
BUG = Bug("python", BUGGY)
INDENTED = "\n".join("    " + line for line in FIXED.split("\n"))


def read(text, bug=BUG, *, filters=True, finish="stop"):
    return read_reply(Reply(7, text, finish), bug, filters=filters)


def block(code, label="python", fence="```"):
    return f"{fence}{label}\n{code}\n{fence}"


FORMS = {
    "plain": f"Fix it\n\n{block(FIXED)}",
    "crlf": f"Fix it\n\n{block(FIXED)}\n".replace("\n", "\r\n"),
    "four backticks": f"Fix it\n{block(FIXED, '', '````')}",
    "tildes": f"Fix it\n{block(FIXED, 'py', '~~~')}",
    "odd label": f"Fix it\n{block(FIXED, 'c++')}",
    "fences on the lines of text": f"Fix it ```python\n{FIXED}```",
    "unclosed": f"Fix it\n```python\n{FIXED}",
    "no fence": f"Fix it\n\n{FIXED}\n\nThat's all (I think).",
    "in a list": f"Fix it\n    ```python\n{INDENTED}\n    ```",
    "indented": f"Fix it\n{block(INDENTED)}",
    "labelled": f"**Commit message:** Fix it\n\nHere is the fixed function:\n{block(FIXED)}",
    "message last": f"{block(FIXED)}\nFix it",
    "fenced message": f"{block('Fix it', 'text')}\n{block(FIXED)}",
    "thinking": f"<think>Maybe\n{block(BUGGY + ' + 2')}</think>Fix it\n{block(FIXED)}",
    "lone end of thinking": f"{block(BUGGY + ' + 2')}\n</think>\nFix it\n{block(FIXED)}",
    "bug quoted first": f"Fix it\n{block(BUGGY)}\nbecomes\n{block(FIXED)}",
    "bug quoted last": f"Fix it\n{block(FIXED)}\nwas\n{block(BUGGY)}",
    "example block": f"Fix it\n{block(FIXED)}\nTry:\n{block('print(mean([1]))')}",
    "in its class": "Fix it\n" + block(f"class Stats:\n    def other(self):\n        pass\n\n{INDENTED}"),
    "with an example": "Fix it\n" + block(f"import os\n\n{FIXED}\n\nprint(mean([1]), os.sep)"),
    "with a broken example": "Fix it\n" + block(f"{FIXED}\n\n>>> mean([1]\n1.0"),
    "both in one block": "Fix it\n" + block(f"{FIXED}\n\n# was\n{BUGGY}"),
}


@pytest.mark.parametrize("filters", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_the_function_and_the_message_are_read(form, filters):
    sample = read(FORMS[form], filters=filters)
    assert (sample.index, sample.code, sample.message) == (7, FIXED, "Fix it")
    assert (sample.rejection, sample.imports) == (None, ())


@pytest.mark.parametrize("fence", ["```", "````", None])
def test_a_fenced_block_inside_a_docstring(fence):
    code = FIXED.replace(":\n", ':\n    """Use:\n\n    ```python\n    mean([1])\n    ```\n    """\n', 1)
    assert read(f"Fix it\n{block(code, 'python', fence) if fence else code}\nDone.").code == code


def test_a_function_that_mentions_the_thinking_tag():
    code = "def cut(s):\n    return s.split('</think>')[1]"
    assert read(block(code), Bug("python", code.replace("1", "0"))).code == code


@pytest.mark.parametrize("filters", [True, False])
@pytest.mark.parametrize(
    ("text", "finish", "rejection"),
    [
        (block(FIXED), "length", "cut_off"),
        (block(FIXED), "error", "cut_off"),
        ("No.", "refused", "refused"),
        ("", "stop", "no_code"),
        ("The function mean(xs) looks right to me.", "stop", "no_code"),
        (block("# nothing to do"), "stop", "no_code"),
        (f"<think>{block(FIXED)}", "stop", "no_code"),
        (block("(" * 5000), "stop", "no_code"),
    ],
    ids=lambda value: value[:20],
)
def test_replies_without_an_answer(text, finish, rejection, filters):
    assert read(text, finish=finish, filters=filters).rejection == rejection


@pytest.mark.parametrize(
    ("code", "rejection"),
    [
        (BUGGY, "unchanged"),
        (BUGGY.replace(" = ", "=").replace(":\n", ':  # checked\n    """Doc."""\n'), "unchanged"),
        (FIXED.replace("mean", "average"), "other_function"),
        (FIXED.replace("(xs)\n", "(xs\n"), "unparsable"),
        (FIXED.replace("    return", "      return"), "unparsable"),
        ("def mean(xs):\n    assert xs\n    # ... rest unchanged", "elided"),
        ("def mean(xs):\n    # existing code\n    return total / len(xs)", "elided"),
        ("def mean(xs):\n    assert xs\n    ...", "elided"),
    ],
)
def test_only_the_filters_reject_these(code, rejection):
    assert read(block(code)).rejection == rejection
    sample = read(block(code), filters=False)
    assert (sample.rejection, sample.code) == (None, code)


@pytest.mark.parametrize(
    "code",
    [
        FIXED.replace("(xs):", "(xs, start=0):"),
        FIXED.replace("    return", "    # The rest of the function is unchanged.\n    return"),
        "def mean(xs):\n    # Add up the remaining values.\n    return fmean(xs)",
    ],
)
def test_real_fixes_pass_the_filters(code):
    assert read(block(code)).rejection is None


def test_an_elided_java_body():
    bug = Bug("java", "int f(int a) {\n    g(a);\n    h(a);\n    return a;\n}")
    assert read(block("int f(int a) {\n    g(a + 1);\n    /* ... */\n}", "java"), bug).rejection == "elided"


def test_what_was_merely_left_out_is_put_back_only_by_the_filters():
    full = '@cache\n@log(1)\ndef f(a: int) -> int:\n    """Doc."""\n    return a + 1'
    bug, bare = Bug("python", full.replace("+", "-")), "def f(a):\n    return a + 1"
    assert read(block(bare), bug).code == full
    assert read(block("@cache\n" + bare), bug).code == full
    assert read(block(bare), bug, filters=False).code == bare
    assert read(block(bare.replace("+", "-")), bug).rejection == "unchanged"


@pytest.mark.parametrize(
    ("language", "header", "bare", "body"),
    [
        (
            "python",
            "def f(a: dict[str, int] = {'k': 1}, *b: int) -> X:",
            'def f(a={"k": 1}, *b):',
            "\n    return 1",
        ),
        ("python", "def f(a: int, key=lambda x: x):", "def f(a, key=lambda x: x):", "\n    return 1"),
        ("python", "@a.b(c)[0]\n# Why.\n@d\ndef f():", "def f():", "\n    return 1"),
        ("cpp", "template <class T, class U = V<T>>\n[[nodiscard]] int f()", "int f()", " { return 1; }"),
        ("rust", "#[cfg(any(a, b))]\nfn f() -> u8", "fn f() -> u8", " { 1 }"),
        ("javascript", "export default function f()", "function f()", " { return 1; }"),
    ],
)
def test_a_whole_header_comes_back(language, header, bare, body):
    assert read(block(bare + body), Bug(language, header + body.replace("1", "0"))).code == header + body


@pytest.mark.parametrize(
    ("language", "buggy", "fixed"),
    [("c", "#define N 1", "static const int N = 2;"), ("python", "template = 1", "template = 2")],
)
def test_only_a_real_prefix_comes_back(language, buggy, fixed):
    assert read(block(fixed), Bug(language, buggy)).code == fixed


def test_type_hints_stay_out_if_the_parameters_change():
    code = "def f(a, b=2):\n    return 1"
    assert read(block(code), Bug("python", "def f(a: int, b: int = 1):\n    return 0")).code == code


@pytest.mark.parametrize("decorators", ["@a\n", "@a\n@c\n"])
def test_a_fix_to_the_decorators_stands(decorators):
    assert read(block(decorators + BUGGY), Bug("python", "@a\n@b\n" + BUGGY)).code == decorators + BUGGY


def test_needed_imports_and_helpers():
    helper = "def size(xs):\n    return op.length_hint(xs)"
    code = FIXED.replace("sum", "fsum").replace("len", "size")
    imports = "import operator as op, os\nfrom math import (\n    fsum,\n    pi,\n)"
    sample = read(f"{block(imports)}\n" + block(f"{helper}\n\n{code}\n\ndef unused():\n    os.abort()"))
    assert sample.code == code
    assert sample.imports == ("import operator as op", "from math import fsum", helper)
    assert read(f"Fix it\n\nfrom math import fsum\n\n{code}").imports == ("from math import fsum",)


def test_an_import_of_an_old_name_counts_only_if_the_failure_misses_it():
    code = "def f():\n    return math.pi"
    text = block(f"import math\n\n{code}")
    assert read(text, Bug("python", code)).rejection == "unchanged"
    sample = read(text, Bug("python", code, failure="NameError: name 'math' is not defined"))
    assert (sample.rejection, sample.imports) == (None, ("import math",))


def test_a_missing_import_is_a_fix_even_without_the_function():
    bug = Bug("python", "def f():\n    return math.pi", failure="NameError: name 'math' is not defined")
    sample = read(block("import math"), bug)
    assert (sample.code, sample.rejection, sample.imports) == (bug.code, None, ("import math",))


def test_the_right_overload_is_taken():
    fixed = "int f(int a) { return a + 1; }"
    code = f"class A {{\n{fixed}\nint f(long a) {{ return f((int) a); }}\n}}"
    assert read_code(0, code, "", Bug("java", fixed.replace("+", "-")), filters=True).code == fixed


def test_a_macro_that_the_parser_trips_on_does_not_cost_the_vote():
    fixed = "int f(void) {\n    int a = va_arg(list, struct b *);\n    return a + 1;\n}"
    assert read(block(fixed, "c"), Bug("c", fixed.replace("+", "-"))).rejection is None


@given(
    st.lists(
        st.sampled_from(
            [*FIXED.split(" "), "```", "\n", " ", '"""', "@", "#", "</think>", "\0", "{", "import "]
        )
    ),
    st.sampled_from(["python", "java", "ruby", "javascript"]),
)
def test_any_reply_gives_code_or_a_reason(pieces, language):
    sample = read("".join(pieces), Bug(language, BUGGY))
    assert sample.code or sample.rejection
