import pytest

from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.abridging import abridged
from fixvote.proposals.shots import fit_examples
from fixvote.source.bug import Bug
from fixvote.support.progress import SILENT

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


@pytest.mark.parametrize(("abridge", "budget", "shown"), [(True, 500, 1), (False, 500, 0), (True, 9000, 0)])
def test_a_precedent_is_abridged_only_where_it_would_not_fit(abridge, budget, shown):
    pool = Pool([Precedent("long", "python", PYTHON, PYTHON.replace("step7", "skip7"))])
    bug = Bug("python", "def go(total):\n    step7(total)")
    _, hits = fit_examples(
        bug, pool, shots=8, budget=budget, served=False, keep=None, progress=SILENT, abridge=abridge
    )
    assert sum("unchanged lines" in hit.precedent.buggy for hit in hits) == shown
    assert (hits[0].precedent.id == "long") == (abridge or budget > 500)
