"""Seeded random replies, and floods of one piece: no traceback, and work in proportion to the length."""

import random
import sys

import pytest

from fixvote.models.protocol import Reply
from fixvote.proposals.replies import MAX_BLOCKS, MAX_EXTRA_CHARACTERS, read_code, read_reply
from fixvote.proposals.replies.markdown import code_blocks, message_of, without_thinking
from fixvote.proposals.replies.omissions import is_elided
from fixvote.source.bug import Bug
from fixvote.source.tokens import code_tokens, lex

# In each, "1" is the bug.
BUGS = [
    Bug("python", '@cache\ndef f(x: int) -> int:\n    """Add."""\n    return x + 1'),
    Bug("python", "LIMIT: int = 1", context=("OTHER = 2",)),
    Bug("python", "x + 1"),
    Bug("java", "@Override\npublic int f(int x) {\n  return g(x) + 1;\n}"),
    Bug("java", "static final int LIMIT = 1;"),
    Bug("javascript", "export const f = async (x) => {\n  return `${await x}` + 1;\n}"),
    Bug("typescript", "function f<T>(x: T): number {\n  return 1;\n}"),
    Bug("c", "static int f(int x) {\n  return x + 1;\n}", context=("#define LIMIT 3",)),
    Bug("cpp", "template <class T>\nint A::f(T x) const {\n  return x + 1;\n}"),
    Bug("csharp", "[Pure]\npublic int f(int x) {\n  return x + 1;\n}"),
    Bug("go", "func (a *A) f(x int) int {\n\treturn x + 1\n}"),
    Bug("rust", "#[inline]\npub fn f(x: i32) -> i32 {\n    x + 1\n}"),
    Bug("ruby", "def self.f(x)\n  x + 1\nend"),
    Bug("php", "public function f($x) {\n  return $x + 1;\n}"),
]
PIECES = [
    *"()[]{}<>\"'`\\@#$;:,.=*/ \t\r\n\0\x0c\x1b\u2028\ufeff\ud800é😀",
    *("\n```\n", "```python\n", "````", "~~~\n", '"""', "/*", "*/", "//", "<<EOS\n", "<?php ", "?>", "\\\n"),
    *("<think>", "</think>", "[/THINK]", "Commit message:", "Here is the fixed code:\n", "Wrong:\n", "\n\n"),
    *("# ... rest unchanged\n", "...\n", "import os\n", "use a::B;\n", "#include <a.h>\n", "LIMIT = 2\n"),
    *("class A:\n    ", "class A {\n", "def ", "end\n", "async ", "export ", "template", "f(", "g(1, 2)"),
]


def fixed(bug, value=2):
    return bug.code.replace("1", str(value))


def fenced(code):
    return f"```\n{code}\n```\n"


def read(text, bug, filters=True):
    return read_reply(Reply(3, text), bug, filters=filters)


def mutated(chance, bug):
    fix = fixed(bug, chance.choice(["2", "LIMIT", "g(x, 2)"]))
    parts = [fix, fenced(fix), fenced(bug.code), fenced(chance.choice(BUGS).code), "Fix it\n"]
    text = "\n".join(chance.choices(parts, k=chance.randint(1, 3)))
    for _ in range(chance.randint(0, 5)):
        at, length = chance.randint(0, len(text)), chance.choice([0, 0, 1, 5, 30])
        text = text[:at] + chance.choice([*PIECES, text[at // 2 : at], ""]) + text[at + length :]
    return text


@pytest.mark.parametrize("seed", range(len(BUGS)))
def test_any_reply_is_read_or_rejected(seed):
    chance, bug, outcomes = random.Random(seed), BUGS[seed], set()
    for _ in range(100):
        text, filters = mutated(chance, bug), chance.random() < 0.7
        for sample in (read(text, bug, filters), read_code(3, text, "", bug, filters=filters)):
            assert sample.index == 3
            assert sample.rejection or sample.code.strip(), text
            outcomes.add(sample.rejection)
    assert None in outcomes
    assert len(outcomes) > 1


def steps(text, bug):
    """The lines of Python that reading runs. Unlike time, this does not depend on the machine."""
    count, outer = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        read(text, bug)
    finally:
        sys.settrace(outer)
    return count


def helpers(bug, count):
    return [fixed(bug, f"g{n + 1}(x)").replace(" f(", f" g{n}(") for n in range(count)]


FLOODS = {
    "fences": lambda bug, n: "```\n" * n,
    "fences in a comment": lambda bug, n: fenced(fixed(bug) + "\n# ```\n// ```" * n),
    "fences in documentation": lambda bug, n: '"""\n```\n"""\n/*\n```\n*/\n' * n,
    "blocks": lambda bug, n: "".join(fenced(fixed(bug, value)) for value in range(n)),
    "versions": lambda bug, n: fenced("\n".join(fixed(bug, value) for value in range(n))),
    "helpers": lambda bug, n: fenced("\n".join([fixed(bug, "g0(x)"), *helpers(bug, n)])),
    "calls": lambda bug, n: fenced(fixed(bug, f"h({'g(1, 2), ' * n}3)") + "\nint g(int a, int b) {}" * n),
    "broken heads": lambda bug, n: "LIMIT f(x) ?\n" * n,
}


@pytest.mark.parametrize("bug", [BUGS[0], BUGS[1], BUGS[3]], ids=["function", "statement", "braces"])
@pytest.mark.parametrize("flood", FLOODS)
def test_work_grows_in_proportion_to_the_reply(flood, bug):
    read(fenced(fixed(bug)), bug)  # loads the grammar
    small, large = (steps(FLOODS[flood](bug, n), bug) for n in (40, 240))
    assert large < 8 * small


@pytest.mark.parametrize("piece", ["\n", " ", "* \n", "`", "~", ". ", "the ", "</think>", '"\\', "f(x) "])
def test_no_pattern_backtracks_over_a_flood(piece):
    """Steps do not show the work inside a pattern. At this size, a quadratic one would run for minutes."""
    flood = piece * (200_000 // len(piece))
    assert message_of([f"Commit message: Fix{flood}!"]).startswith("Fix")
    assert without_thinking(f"x = 1 {flood}", "</think>").startswith("x = 1")
    assert next(code_blocks(f"```{' ' * 200_000}!\nx {flood}!\n```", "python")).prose == ""
    assert not is_elided(f"x{flood}!", "x", "python")
    assert lex(f"x {flood}", "java")[0].text == code_tokens(f"x {flood}", "java")[0] == "x"


def test_a_long_chain_of_constants_is_added_in_order():
    chain = [f"A{n} = A{n + 1}" for n in reversed(range(sys.getrecursionlimit() + 100))]
    sample = read(fenced("\n".join([*chain, fixed(BUGS[0], "A0")])), BUGS[0])
    assert sample.imports == tuple(chain)


def test_replies_past_the_limits_are_rejected():
    bug = BUGS[0]
    fix, filler = fenced(fixed(bug)), "Hmm.\n" * (MAX_EXTRA_CHARACTERS // 4)
    assert read(fix * MAX_BLOCKS, bug).code == fixed(bug)
    assert read(f"<think>{filler}{fix * 99}</think>{fix}", bug).code == fixed(bug)
    assert read(fix * (MAX_BLOCKS + 1), bug).rejection == read(filler + fix, bug).rejection == "no_code"
