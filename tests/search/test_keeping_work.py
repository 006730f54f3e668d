"""Patches that lose the user's work are reverts, and those that finish it are proposed."""

from pathlib import Path

import pytest

import fixvote
from fixvote.locating.reverts import work_lost
from fixvote.proposals.remedies import finishing_touches
from fixvote.source.files import decode_source
from fixvote.source.patch import Change, changes_of
from fixvote.source.snapshot import Snapshot
from tests.support.fixing import PYTHON

OLD = """def fare(km, night):
    cents = 300 + 120 * km
    return cents


def tip(cents, rate):
    return round(cents * rate)


def tax(cents):
    return round(cents * 0.2)
"""
BRANCH = OLD.replace("    return cents\n", "    if km > 9:\n        cents = cents - 50\n    return cents\n")
RATE = OLD.replace("night):", "night, rate=210):").replace("120", "rate")
HELPER = OLD.replace("round(", "whole(") + "\n\ndef whole(amount):\n    return int(amount)\n"
TWICE = OLD.replace("round(", "int(")
ADDED = OLD.replace("    return cents\n", "    cents = max(cents, 900)\n    return cents\n")
CLASS = (
    'class Cab:\n    def fare(self, km, night, spare=0):\n        cents = 300 + f("a") * km\n'
    "        if night and km > 2:\n            return cents\n        for i in [1, 2]:\n"
    "            cents += i\n        return g(cents, km)\n\ndef g(a, b):\n    return a if b else 0\n"
)
SCRIPT = (
    "function fare(km, night) {\n  let c = 3 * km;\n  if (night) { return c; }\n  return g(c, km);\n}\n"
    "const g = (a, b) => a ? b : 0;\n"
)


def lost(now, old_text, new_text, name="taxi.py", old=OLD):
    path = Path("/project") / name
    assert old_text in now
    change = Change(path, now.encode(), now.replace(old_text, new_text, 1).encode())
    versions = decode_source(old.encode(), path), decode_source(now.encode(), path)
    return work_lost([change], {path: versions}, may_delete=True)


@pytest.mark.parametrize(
    ("now", "old_text", "new_text", "words"),
    [
        (RATE, "rate * km", "120 * km", "leaves your new rate unused"),
        (OLD.replace("km, night", "night, km"), "night, km", "km, night", "the parameters of fare"),
        (OLD.replace("km, night", "km"), "(km)", "(km, night)", "the parameters of fare"),
        (BRANCH, "km > 9", "False", "`cents = cents - 50` without effect"),
        (BRANCH, "km > 9", "km > 9 and not True", "without effect"),
        (BRANCH, "    if km", "    return cents\n    if km", "without effect"),
        (BRANCH, "    return cents\n", "    cents = 300 + 120 * km\n    return cents\n", "without effect"),
        (ADDED, "    return cents\n", "    cents = 300 + 120 * km\n    return cents\n", "without effect"),
        (OLD.replace("n cents\n", "n 0 if night else cents\n"), "0 if night else ", "", "branch on `night`"),
        (HELPER, "whole(cents * rate", "round(cents * rate", "in place of your new whole"),
        (TWICE, "int(", "round(", "`int` in only some of its places"),
    ],
)
def test_a_patch_that_removes_or_bypasses_new_work_is_a_revert(now, old_text, new_text, words):
    assert words in lost(now, old_text, new_text)


@pytest.mark.parametrize(
    ("now", "old_text", "new_text"),
    [
        (RATE, "=210", "=120"),
        (RATE.replace("=210", ""), "rate)", "rate=120)"),
        (BRANCH, "km > 9", "km > 9 and night"),
        (BRANCH, "    return cents\n", "    cents = cents + 1\n    return cents\n"),
        (HELPER, "int(amount)", "round(amount)"),
        (OLD.replace("round(", "int(", 1), "int(", "round("),
        (OLD.replace("(cents, rate)", "(cents)"), "tip(cents)", "tip(cents, rate)"),
        (OLD.replace("(cents, rate)", "(cents, rtae)"), "rtae", "rate"),
    ],
)
def test_mending_new_work_or_restoring_a_slip_is_no_revert(now, old_text, new_text):
    assert lost(now, old_text, new_text) is None


@pytest.mark.parametrize(
    ("name", "old", "slip"),
    [
        ("taxi.py", CLASS, ('f("a")', 'f("a"')),
        ("taxi.js", SCRIPT, ("c; }", "c;")),
    ],
    ids=["python", "javascript"],
)
def test_mending_the_syntax_is_no_revert(name, old, slip):
    assert lost(old.replace(*slip), *reversed(slip), name, old) is None


def test_a_secret_in_bypassed_work_is_masked_before_it_is_cut():
    now = ADDED.replace("max(cents, 900)", f"charge(cents, 'ghp_{'aB3x' * 9}')")
    words = lost(now, "    return cents\n", "    cents = 300 + 120 * km\n    return cents\n")
    assert "without effect" in words and "aB3x" not in words


def test_a_dead_branch_is_seen_in_a_language_with_braces():
    old = "function fare(km) {\n  return 3 * km;\n}\n"
    now = old.replace("  return", "  if (km > 9) {\n    return 25;\n  }\n  return")
    assert "without effect" in lost(now, "(km > 9)", "(false && km > 9)", "taxi.js", old)


def finished(root, before, now):
    """The files after the first finishing touch."""
    for name, text in (before | now).items():
        (root / name).write_text(text)
    earlier = {name: decode_source(before[name].encode(), root / name) for name in now}
    remedy = next(finishing_touches(Snapshot(root, before), earlier), None)
    return {change.path.name: change.after.decode() for change in changes_of(remedy.edits if remedy else ())}


@pytest.mark.parametrize(
    ("signature", "call", "wanted"),
    [
        ("city, km, night", "fare(far, True)", "fare(city, far, True)"),
        ("km, night, city", "fare(far, night=True)", "fare(far, night=True, city=city)"),
        ("km, night, *, city", "fare(far, True)", "fare(far, True, city=city)"),
        ("km, toll=0, night=False", "taxi.fare(far, True)", "taxi.fare(far, 0, True)"),
        ("km", "fare(far, night=True)", "fare(far)"),
        (
            "night, km",
            "fare(\n        far,\n        True,\n    )",
            "fare(\n        True,\n        far,\n    )",
        ),
        ("km, late", "fare(far, night=True)", "fare(far, late=True)"),
        ("km, *, night", "fare(far, True)", "fare(far, night=True)"),
        ("km, night, toll=0", "fare(far, True)", None),
        ("night, km", "fare(km=far, night=True)", None),
        ("night, km", "fare(*far)", None),
        ("night, km", "city.fare(far, True)", None),
        ("km, night, unknown", "fare(far, True)", None),
    ],
)
def test_callers_follow_a_changed_signature(tmp_path, signature, call, wanted):
    trip = "import taxi\nfrom taxi import fare\n\n\ndef cost(city, far):\n    return {}\n".format
    found = finished(
        tmp_path, {"taxi.py": OLD, "trip.py": trip(call)}, {"taxi.py": OLD.replace("km, night", signature)}
    )
    assert found == ({"trip.py": trip(wanted)} if wanted else {})


def test_a_parameter_that_replaces_a_constant_is_given_that_constant(tmp_path):
    old = OLD + "\n\nBASE = fare(0, False)\n"
    now = old.replace("night):", "night, step):").replace("120", "step")
    assert finished(tmp_path, {"taxi.py": old}, {"taxi.py": now}) == {
        "taxi.py": now.replace("False", "False, 120")
    }


def test_a_method_is_given_what_its_updated_callers_pass(tmp_path):
    old = "class Cab {\n  fare(km) { return km; }\n"
    old += "  a(trip) { return this.fare(1); }\n  b(trip) { return this.fare(2); }\n}\n"
    now = old.replace("(km) { return km", "(km, toll) { return km + toll").replace("(1)", "(1, trip.fee)")
    assert finished(tmp_path, {"cab.js": old}, {"cab.js": now}) == {
        "cab.js": now.replace("(2)", "(2, trip.fee)")
    }


def test_a_method_of_the_same_name_on_another_kind_of_object_is_left_alone(tmp_path):
    old = "class Ticket:\n    def save(self, path, mode):\n        return path, mode\n"
    uses = "def keep(ticket, image):\n    ticket.save('a', 1)\n    image.save('b', 2)\n".replace
    now = {"ticket.py": old.replace("self, path, mode", "self, mode, path")}
    made = "from ticket import Ticket\n\nt = Ticket()\nt.save({})\nTicket().save({})\n".format
    before = {"ticket.py": old, "desk.py": uses("", ""), "till.py": made("'a', 1", "'a', 1")}
    assert finished(tmp_path, before, now) == {
        "desk.py": uses("'a', 1", "1, 'a'"),
        "till.py": made("1, 'a'", "1, 'a'"),
    }


def test_a_default_is_spelt_out_before_a_new_argument_that_needs_its_place(tmp_path):
    old = "function fare(km, rate = 3) { return km; }\nfunction cost(toll) { return fare(1); }\n"
    now = old.replace("= 3", "= 3, toll")
    assert finished(tmp_path, {"cab.js": old}, {"cab.js": now}) == {
        "cab.js": now.replace("(1)", "(1, 3, toll)")
    }


def test_a_helpers_result_is_assigned_as_the_removed_code_did(tmp_path):
    steps = "    name = {}.strip().lower()\n    name = name.replace(' ', '-')\n".format
    old = f"def page(title):\n{steps('title')}    return name + '.html'\n"
    helper = f"def slug(text):\n{steps('text')}    return name\n\n\n"
    found = finished(tmp_path, {"site.py": old}, {"site.py": helper + old.replace(steps("title"), "")})
    assert found == {"site.py": helper + old.replace(steps("title"), "    name = slug(title)\n")}


def search(repo, **settings):
    return fixvote.fix(cwd=repo.path, test=f"{PYTHON} -m pytest", model="none", max_time=60, **settings)


def test_every_stale_caller_is_updated_though_only_one_is_tested(repo):
    trip = "from taxi import fare\n\n\ndef cost(city):\n    return fare(2, False)\n"
    test = "from trip import cost\n\n\ndef test_cost():\n    assert cost('Rome') == 540\n"
    repo.commit("Add", {"taxi.py": OLD, "trip.py": trip, "tour.py": trip, "test_trip.py": test})
    repo.write({"taxi.py": OLD.replace("(km, night):", "(city, km, night):\n    assert city")})
    repair = search(repo)
    assert repair.status == "verified"
    repair.apply()
    for name in ("trip.py", "tour.py"):
        assert (repo.path / name).read_text() == trip.replace("fare(2", "fare(city, 2")


def test_an_extracted_helper_is_called_and_its_old_code_stays_out(repo):
    body = "    log.append(name.title())\n"
    old = f"def greet(log, name):\n    log.append('hi')\n{body}\n\n"
    old += f"def part(log, name):\n{body}    log.append('bye')\n"
    test = "from talk import part\n\n\ndef test_part():\n"
    test += "    part(log := [], 'al')\n    assert log == ['Al', 'bye']\n"
    repo.commit("Add", {"talk.py": old, "test_talk.py": test})
    call, helper = "    address(log, name)\n", f"\n\ndef address(log, name):\n{body}"
    now = old.replace(body, call, 1).replace(body, "") + helper
    assert "moved to address" in lost(now, "    log.append('bye')", body + "    log.append('bye')", old=old)
    repo.write({"talk.py": now})
    search(repo).apply()
    assert (repo.path / "talk.py").read_text() == old.replace(body, call) + helper


def test_lines_lost_from_the_end_of_a_function_are_restored_in_that_function(repo):
    old = "def add(log, name):\n    log.clear()\n    log.append(name)\n\n\nLIMIT = 3\n"
    test = "from talk import add\n\n\ndef test_add():\n    add(log := [], 'al')\n    assert log == ['al']\n"
    repo.commit("Add", {"talk.py": old, "test_talk.py": test})
    repo.write({"talk.py": old.replace("    log.append(name)\n", "")})
    repair = search(repo, templates=False)
    repair.apply()
    assert (repair.targets[0].name, (repo.path / "talk.py").read_text()) == ("add", old)


def test_a_slip_in_a_new_helper_is_mended_there(repo):
    test = "from taxi import tip\n\n\ndef test_tip():\n    assert (tip(19, 0.1), tip(11, 0.1)) == (2, 1)\n"
    repo.commit("Add", {"taxi.py": OLD, "test_taxi.py": test})
    meant = HELPER.replace("int(amount)", "int(amount + 0.5)")
    repo.write({"taxi.py": meant.replace("+ 0.5", "- 0.5")})
    repair = search(repo)
    assert [part.target.name for part in repair.parts] == ["whole"]
    assert repair.evidence.mended and not repair.parts[0].undoes
