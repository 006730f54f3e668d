"""Replay on tiny pools: what carries over, and how it is written.

A fix is a diff: a line that starts with "-" is only in the buggy form, with "+" only in the fixed one.
"""

import re
from textwrap import dedent

import pytest

from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.precedents.starter import starter_precedents
from fixvote.proposals.replay.proposer import is_convincing
from fixvote.proposals.replay.replayer import Replayer
from fixvote.source.bug import Bug
from fixvote.source.tokens import code_tokens, parses


def sides(diff):
    lines = dedent(diff).strip("\n").split("\n")
    return ["\n".join(line[1:] for line in lines if not line.startswith(mark)) for mark in "+-"]


def precedent(language, diff, name="past"):
    return Precedent(name, language, *sides(diff), f"Message of {name}", commit=name * 10)


def replays(language, past, bug):
    return Replayer(Pool([precedent(language, past)])).propose(Bug(language, sides(bug)[0]))


def assert_replayed(language, past, bug):
    best = replays(language, past, bug)[0]
    assert best.code == sides(bug)[1]
    assert best.precedents[0].id == "past"
    return best


# Per language: a header, a statement, an `if` with its end, a return, and the function's end.
SYNTAX = {
    "python": ("def {f}({a}, {b}):", "{}", "if {}:", None, "return {}", None),
    "java": ("int {f}(int {a}, int {b}) {{", "{};", "if ({}) {{", "}", "return {};", "}"),
    "javascript": ("function {f}({a}, {b}) {{", "{};", "if ({}) {{", "}", "return {};", "}"),
    "typescript": ("{f}({a}: number, {b}: number): number {{", "{}", "if ({}) {{", "}", "return {}", "}"),
    "go": ("func {f}({a} int, {b} int) int {{", "{}", "if {} {{", "}", "return {}", "}"),
    "rust": ("fn {f}({a}: i32, {b}: i32) -> i32 {{", "{};", "if {} {{", "}", "return {};", "}"),
    "c": ("int {f}(int {a}, int {b}) {{", "{};", "if ({}) {{", "}", "return {};", "}"),
    "cpp": ("int Box::{f}(int {a}, int {b}) {{", "{};", "if ({}) {{", "}", "return {};", "}"),
    "csharp": ("public int {f}(int {a}, int {b}) {{", "{};", "if ({}) {{", "}", "return {};", "}"),
    "ruby": ("def {f}({a}, {b})", "{}", "if {}", "end", "return {}", "end"),
    "php": ("public function {f}(${a}, ${b}) {{", "{};", "if ({}) {{", "}", "return {};", "}"),
}


def spelled(language, names, unit, *lines):
    """A diff in any language. A line is a mark, then "do CODE", "ret CODE", "guard CODE" or "note TEXT"."""
    header, statement, branch, branch_end, result, end = SYNTAX[language]
    out = [" " + header.format(**dict(zip("fab", names.split(), strict=True)))]
    for line in lines:
        kind, code = line[1:].split(" ", 1)
        code = re.sub("@", "$" if language == "php" else "", code)
        made = {
            "do": [statement.format(code)],
            "ret": [result.format(code)],
            "guard": [branch.format(code), unit + result.format(0), branch_end],
            "note": [("# " if language in ("python", "ruby") else "// ") + code],
        }[kind]
        out += [line[0] + unit + text for text in made if text]
    return "\n".join(out + ([" " + end] if end else []))


@pytest.mark.parametrize("language", SYNTAX)
class TestEveryLanguage:
    def test_an_expression_is_renamed_inside_a_longer_function(self, language):
        past = spelled(
            language, "last size step", "  ", "-ret pick(@size, @step)", "+ret pick(@size - 1, @step)"
        )
        bug = spelled(
            *(language, "tail count width", "\t"),
            *(" do trace(@width)", " note café", " guard @width > 9", " do flush()"),
            *("-ret choose(@count, @width)", "+ret choose(@count - 1, @width)"),
        )
        best = assert_replayed(language, past, bug)
        assert (best.origin, best.message) == ("replay", "Message of past")

    def test_an_inserted_guard_takes_the_functions_names_and_indentation(self, language):
        past = spelled(language, "ratio part whole", "  ", "+guard @whole == 0", " ret @part / @whole")
        bug = spelled(language, "mean sum n", "\t", " do trace(@sum)", "+guard @n == 0", " ret @sum / @n")
        assert_replayed(language, past, bug)

    def test_a_deleted_statement_takes_its_line_along(self, language):
        past = spelled(language, "send a b", "    ", " do open(@a)", "-do close(@a, @b, 0)", " ret @b")
        bug = spelled(
            *(language, "post x y", "  "),
            *(" note first", " do start(@x)", "-do close(@x, @y, 0)", " note last", " ret @y"),
        )
        assert_replayed(language, past, bug)

    def test_a_fix_in_two_places_outranks_its_halves(self, language):
        past = spelled(
            *(language, "clip low high", "    "),
            *("-do mark(@low > @high)", "+do mark(@low >= @high)", " do flush()"),
            *("-ret @low * 2", "+ret @low * 2 + @high"),
        )
        bug = spelled(
            *(language, "bound p q", "    "),
            *("-do note(@p > @q)", "+do note(@p >= @q)", " do sync()", " do wait(1, 2)"),
            *("-ret @p * 2", "+ret @p * 2 + @q"),
        )
        assert_replayed(language, past, bug)

    def test_the_starter_set_stands_in_for_an_empty_pool(self, language):
        replayer = Replayer(Pool([]))
        for past in starter_precedents(language):
            samples = replayer.propose(Bug(language, past.buggy))
            assert code_tokens(samples[0].code, language) == code_tokens(past.fixed, language), past.id
            keys = [code_tokens(sample.code, language) for sample in samples]
            assert len({*keys, code_tokens(past.buggy, language)}) == len(samples) + 1
            assert all(parses(sample.code, language) and sample.precedents for sample in samples)
            assert [s.score for s in samples] == sorted((s.score for s in samples), reverse=True)


CASES = {
    "a line leaves its loop": (
        "python",
        """
         def total(xs):
             s = 0
             for x in xs:
                 s += x
        -        return s
        +    return s
        """,
        """
         def product(factors):
           result = 1  # neutral
           for factor in factors:
             result *= factor
        -    return result  # done
        +  return result  # done
        """,
    ),
    "wrapped code is indented, but not its strings": (
        "python",
        """
         def save(self, row):
        -    self.db.write(row)
        -    self.db.flush()
        +    with self.lock:
        +        self.db.write(row)
        +        self.db.flush()
        """,
        '''
         def store(self, item):
        -    self.db.write(item)  # first
        -
        -    # then
        -    self.db.run("""a
        -    b""")
        -    self.db.flush()
        +    with self.lock:
        +        self.db.write(item)  # first
        +
        +        # then
        +        self.db.run("""a
        +    b""")
        +        self.db.flush()
        ''',
    ),
    "comments follow the lines that swap": (
        "java",
        """
         void stop() {
        -    out.close();
        -    out.flush();
        +    out.flush();
        +    out.close();
         }
        """,
        """
         void end() {
        -    log.close(); // last
        -    log.flush(); // first
        +    log.flush(); // first
        +    log.close(); // last
         }
        """,
    ),
    "an added line comes after the comment on the line before": (
        "python",
        """
         def read(path):
             file = connect(path)
             data = file.read()
        +    file.close()
        """,
        """
         def load(name):
             stream = connect(name)
             text = stream.read()  # all of it
        +    stream.close()
        """,
    ),
    "spacing and line breaks are the function's, not the precedent's": (
        "java",
        """
        -void show ( View v ) { v . draw ( 1 ) ; done () ; }
        +void show ( View v ) { if ( v != null ) { v . draw ( 1 ) ; } done () ; }
        """,
        """
         void paint(View w) {
        -  w.draw(1);
        +  if (w != null) {
        +    w.draw(1);
        +  }
           if (ready) {
             done(a + b);
           }
         }
        """,
    ),
    "an edit made everywhere is made everywhere": (
        "javascript",
        """
        -function same(a, b) { return a == b || a.id == b.id; }
        +function same(a, b) { return a === b || a.id === b.id; }
        """,
        """
        -function any(x, y) { return x == y || x.key == y.key || x == 0; }
        +function any(x, y) { return x === y || x.key === y.key || x === 0; }
        """,
    ),
    "an argument goes with its comma": (
        "go",
        """
         func a(x int) {
        -	send(x, true, 5)
        +	send(x, 5)
         }
        """,
        """
         func b(n int) {
        -	send(n+1, true, 7)
        +	send(n+1, 7)
         }
        """,
    ),
    "a macro that the grammar rejects does not block the fix": (
        "c",
        """
         int f(int n) {
        -    return at(n);
        +    return at(n - 1);
         }
        """,
        """
         int g(int k) {
             USE(struct s, ->);
        -    return at(k);
        +    return at(k - 1);
         }
        """,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_writing(name):
    assert_replayed(*CASES[name])


CLAMP = """
 def clamp(value, top):
-    return shrink(value, top) * 2
+    return shrink(value, top).rounded() * 2
"""
REPEAT = """
 def limit(amount, most):
-    return shrink(amount, most) * 2
+    return shrink(amount, most).rounded() * 2
"""


def test_a_repeated_bug_convinces_and_a_loose_fit_does_not():
    assert is_convincing(assert_replayed("python", CLAMP, REPEAT))
    loose = replays("python", CLAMP, " def area(shape):\n     log(shape)\n     return shape.width() + pad[0]")
    assert loose
    assert not any(map(is_convincing, loose))


def test_an_excluded_precedent_adds_no_candidate_and_no_count():
    clamp = precedent("python", CLAMP, "own")
    other = precedent("python", CLAMP.replace(".rounded()", ".floor()").replace("clamp", "cap"), "other")
    bug = Bug("python", sides(REPEAT)[0])
    kept = Replayer(Pool([clamp, other])).propose(bug, keep=lambda past: past.id != "own")
    assert kept == Replayer(Pool([other])).propose(bug)
    assert "floor" in kept[0].code
    assert Replayer(Pool([clamp])).propose(bug, keep=lambda past: False) == []


def test_an_edit_counts_for_less_where_it_could_have_applied_and_did_not():
    bystanders = [
        precedent("python", f"-def f{n}(a, b):\n+def f{n}(a, b=0):\n     return shrink(a, b) * 2", f"n{n}")
        for n in range(8)
    ]
    buggy, fixed = sides(REPEAT)
    alone, crowded = (
        {s.code: s.score for s in Replayer(Pool(pool)).propose(Bug("python", buggy))}[fixed]
        for pool in ([precedent("python", CLAMP)], [precedent("python", CLAMP), *bystanders])
    )
    assert crowded < alone / 3


@pytest.mark.parametrize(
    "code",
    [
        "",
        "# nothing",
        ")(",
        "def f(:\n  \0",
        "def f():\n    return " + "g(" * 150 + ")" * 150,
        "x = 1\n" * 9000,
    ],
    ids=["empty", "comment", "brackets", "broken", "deep", "huge"],
)
def test_odd_code_in_the_pool_or_the_bug_is_survived(code):
    buggy, fixed = sides(REPEAT)
    odd = [
        Precedent(f"odd{n}", "python", *pair) for n, pair in enumerate([(code, code + "\ny"), (buggy, code)])
    ]
    replayer = Replayer(Pool([precedent("python", CLAMP), *odd]))
    assert all(sample.code != code for sample in replayer.propose(Bug("python", code)))
    assert fixed in [sample.code for sample in replayer.propose(Bug("python", buggy))]


def test_a_large_pool_is_quick_only_once_it_is_learned():
    past = [precedent("python", f" def f():\n-    a\n+    a{n}", str(n)) for n in range(1001)]
    assert Replayer(Pool(past[:1000])).is_quick_to_learn("python")
    assert not Replayer(Pool(past)).is_quick_to_learn("python")
    Replayer(Pool(past)).learn("python")
    assert Replayer(Pool(past)).is_quick_to_learn("python")
