from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt.examples import abridged

STEPS = "".join(f"\n    step{n}(total);" for n in range(40))
JAVA = f"@Override\nvoid run(int total) {{{STEPS}\n}}"
PYTHON = f"def run(total):{STEPS.replace(';', '')}"


def test_the_signature_and_the_lines_around_a_change_stay():
    short = abridged(
        Precedent("p", "java", JAVA, JAVA.replace("step20(total);", "if (total > 0)\n    go();"))
    )
    assert short.buggy.split("\n") == [
        "@Override",
        "void run(int total) {",
        "    // ... 18 unchanged lines",
        *(f"    step{n}(total);" for n in range(18, 23)),
        "    // ... 17 unchanged lines",
        "}",
    ]
    assert short.fixed == short.buggy.replace("step20(total);", "if (total > 0)\n    go();")


def test_a_line_added_at_the_end_keeps_what_it_follows():
    short = abridged(Precedent("p", "python", PYTHON, PYTHON + "\n    return total"))
    kept = ["def run(total):", "# ... 38 unchanged lines", "step38(total)", "step39(total)", "return total"]
    assert short.fixed == "\n    ".join(kept)
