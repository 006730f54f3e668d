"""The measure of one-line fixes, on a history of its own."""

import json
from itertools import count

import pytest
from click.testing import CliRunner

from fixvote.models.protocol import Fillings
from fixvote.models.usage import Usage
from lab.__main__ import lab
from lab.bugs import CORPUS, read_corpus
from lab.lines.fixes import one_line_fixes, read_fix
from lab.lines.listing import LIST, read_list
from lab.lines.measuring import search
from tests.support.repos import Repo

SHOP = "LEAST = 0\n\n\ndef is_free(price):\n    price = round(price)\n    return price < LEAST\n"
TESTS = "def test_dear():\n    assert not is_free(1)\n"
NEW_TEST = '@mark.parametrize(\n    "price", [0]\n)\ndef test_free(price):\n    assert is_free(price)'
CART = "export function first(items: Item[], key: (item: Item) => Key) {\n  return key(items[0])\n}\n"
GUARDED = CART.replace("  return", "  if (!items.length) return null\n  return")
SPEC = "describe('cart', () => {\n  it('has one', () => {\n    check()\n  })\n})\n"
NEW_SPEC = SPEC.replace("  })\n", "  })\n  it('has none', () => {\n    check()\n  })\n")


class Filler:
    """Finds one text in each step, for the gap that replaces a line."""

    name = "scripted:filler"

    def __init__(self, *texts):
        self.texts, self.gaps = texts, []

    def can_fill(self):
        return True

    def fill(self, gap):
        self.gaps.append(gap)
        for cost, text in enumerate(self.texts if gap.old else ()):
            yield Fillings(((cost, f"    return {text}\n"),), cost, Usage(0, 1))

    def surprise(self, before, code):
        raise AssertionError("the line is given")


@pytest.fixture
def shop(tmp_path):
    repo = Repo.create(tmp_path / "clones/shop")
    repo.commit("Start", {"shop.py": SHOP, "test_shop.py": TESTS, "cart.ts": CART, "cart.test.ts": SPEC})
    return repo


def mend(shop, code=None, message="Fix free things", tests=f"{TESTS}\n\n{NEW_TEST}\n"):
    code = code or SHOP.replace("    return price <", "    # Nothing is free.\n    return price <=")
    return shop.commit(message, {"shop.py": code, "test_shop.py": tests})


def test_a_fix_is_shown_with_its_line_its_context_and_the_new_test(shop):
    commits = mend(shop), shop.commit("Fix empty carts", {"cart.ts": GUARDED, "cart.test.ts": NEW_SPEC})
    found = {fix.commit: fix for fix in one_line_fixes(shop.path, "HEAD")}
    assert list(found) == sorted(commits)
    replaced, inserted = map(found.get, commits)
    assert (replaced.line, replaced.bug.context, replaced.bug.test) == (3, ("LEAST = 0",), NEW_TEST)
    assert replaced.fixed == replaced.bug.code.replace("<", "<=")
    assert (inserted.line, inserted.bug.test) == (2, "it('has none', () => {\n  check()\n})")
    assert inserted.fixed in GUARDED and "null" in inserted.fixed


def test_what_is_no_fix_of_one_line_with_a_test_is_left_out(shop):
    start, right = shop.git("rev-parse", "HEAD"), SHOP.replace("<", "<=")
    for change in (
        lambda: mend(shop, message="Release 2.0"),
        lambda: mend(shop, tests=TESTS),
        lambda: mend(shop, right.replace("round", "int")),
        lambda: mend(shop, f"import math\n{SHOP.replace('round', 'math.floor')}"),
        lambda: mend(shop, SHOP.replace("LEAST = 0", "LEAST = 1")),
        lambda: mend(shop, SHOP.replace("round(price)", "round( price )  # in cents")),
        lambda: shop.commit(
            "Fix keys", {"cart.ts": CART.replace("=> Key", "=> Id"), "cart.test.ts": NEW_SPEC}
        ),
    ):
        change()
        assert not list(one_line_fixes(shop.path, "HEAD")), shop.git("show")
        shop.git("reset", "-q", "--hard", start)


def test_code_that_comes_after_the_time_limit_is_not_found(shop):
    fix, model = read_fix(shop.path, mend(shop)), Filler("price > LEAST", "price<=LEAST")
    assert search(model, fix, 1, count().__next__)["rank"] == 2
    assert NEW_TEST in model.gaps[0].before and "LEAST = 0" in model.gaps[0].before
    assert search(model, fix, 0.5, count().__next__)["rank"] is None


def test_runs_resume_and_are_compared(shop, tmp_path, monkeypatch):
    def run(command, *words):
        done = CliRunner().invoke(lab, [*map(str, [command, shop.path.parent, "--list", listed, *words])])
        return done.output + str(done.exception)

    def measure(model, out, *words):
        monkeypatch.setattr("lab.lines.commands.open_model", lambda *_: model)
        return run("lines", "--out", tmp_path / out, *words)

    commit, listed = mend(shop), tmp_path / "list.json"
    listed.write_text(json.dumps({"version": 1, "projects": []}))
    assert "must be a clone of a/other" in run("add-lines", "a/other")
    assert "listed 1 of a/shop" in run("add-lines", "a/shop")
    assert commit in listed.read_text() and "price" not in listed.read_text()
    assert "no model that fills" in run("lines", "--out", tmp_path / "old", "--model", "none")
    assert "| all | 1 | 0 (0%) | 0% to 79% | 0 | 0 | 0 |" in measure(Filler("True"), "old")
    assert "| Python | 1 | 1 (100%) | 21% to 100% | 0 | 1 | 1 |" in measure(
        Filler("1", "price <= LEAST"), "new"
    )
    idle = Filler()
    assert "| all | 1 | 1 | 0 | +100.0 | 1 |" in measure(idle, "new", "--against", tmp_path / "old")
    assert not idle.gaps
    assert "a run of another command" in measure(idle, "new", "--seconds", "5")


def test_no_fix_to_report_on_is_of_a_tuning_or_sealed_project():
    listed = read_list(LIST)
    kept_out = {project.repository for project in read_corpus(CORPUS) if project.part != "report"}
    kept_out |= {project.repository for project in listed if project.part == "tune"}
    reporting = {project.repository for project in listed if project.part == "report"}
    assert reporting and reporting.isdisjoint(kept_out)
