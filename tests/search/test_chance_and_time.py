"""Neither a time limit nor a lucky run is a verdict."""

import json

import pytest

from tests.support.fixing import PYTHON
from tests.support.shop import CHECK, RIGHT, SLIP, is_mended, slipped, suite

PYTEST = f"{PYTHON} -m pytest -p no:cacheprovider"
COUNTS = "def count(n):\n    done = 0\n    while done < n:\n        done += 1\n    return done\n"
HANGS = COUNTS.replace("done += 1", "done += 0")
WAITS = "import time\n\n\ndef count(n):\n    for _ in range(n):\n        time.sleep(1)\n    return n\n"


@pytest.fixture
def run(repo, cli, monkeypatch):
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("FIXVOTE_MODEL", "none")
    return lambda *args: json.loads(cli(*args, "--json", "--test", PYTEST)[1])


@pytest.fixture
def verify(repo, run, tmp_path):
    def verify(*args):
        (diff := tmp_path / "work.diff").write_text(repo.git("diff") + "\n")
        return run("verify", str(diff), *args)

    return verify


def test_a_hang_that_the_last_commit_lacks_is_mended(repo, run):
    repo.commit("Start", {"shop.py": COUNTS, "test_shop.py": suite(count="assert count(3) == 3")})
    repo.write({"shop.py": HANGS})
    result = run("fix")
    assert result["status"] == "verified" and "+        done += 1" in result["patch"]
    assert any("passes promptly with the code of the last commit" in note for note in result["notes"])


def test_a_hang_with_no_past_needs_the_users_own_limit(repo, run):
    repo.commit("Start", {"shop.py": HANGS, "test_shop.py": suite(count="assert count(3) == 3")})
    result = run("fix", "--max-time", "12")
    assert (result["reason"], result["patch"]) == ("budget", None) and "--test-timeout" in result["detail"]
    assert run("fix", "--test-timeout", "3")["status"] == "verified"


def test_a_test_that_was_given_more_to_do_is_no_hang(repo, run):
    repo.commit("Start", {"shop.py": WAITS, "test_shop.py": suite(count="count(0)")})
    repo.write({"shop.py": f"# Counts.\n{WAITS}", "test_shop.py": suite(count="count(60)")})
    result = run("fix", "--max-time", "20")
    assert (result["reason"], result["patch"]) == ("budget", None)


def test_a_right_patch_that_needs_longer_than_there_is_gives_budget(repo, verify):
    repo.commit(
        "Start", {"shop.py": SLIP, "test_shop.py": suite(total=f"{CHECK}\n__import__('time').sleep(60)")}
    )
    repo.write({"shop.py": RIGHT})
    assert verify("--max-time", "10")["reason"] == "budget"
    assert verify("--test-timeout", "3")["reason"] == "rejected"


def lucky(granted, runs):
    """Its first runs agree with the code, as a tossed coin might. From then on it always passes."""
    count = f"file = open('{granted}/runs', 'a'); run = file.tell(); file.write('x'); file.close()"
    return suite(total=f"{count}\nassert total(3, 4) == 12 or run >= {runs}")


# The failure is seen twice and the pass once. The ten repeats follow, with three runs to start a fork.
@pytest.mark.parametrize("runs", [4, 6, 11])
def test_luck_that_ends_during_the_repeats_verifies_nothing(repo, verify, granted, runs):
    repo.commit("Start", {"shop.py": SLIP, "test_shop.py": lucky(granted, runs)})
    repo.write({"shop.py": RIGHT})
    assert verify()["reason"] == "flaky"


@pytest.mark.parametrize(("flags", "repeats"), [([], 10), (["--cold"], 5)])
def test_the_result_gives_the_count_of_repeats(repo, run, flags, repeats):
    slipped(repo, suite(total=CHECK))
    result = run("fix", *flags)
    assert is_mended(result) and result["evidence"]["repeats"] == repeats


def test_warm_repeats_draw_random_numbers_of_their_own(repo, verify, granted):
    draw = f"print(random.random(), file=open('{granted}/drawn', 'a'))"
    repo.commit("Start", {"shop.py": SLIP, "test_shop.py": suite("import random", total=f"{draw}\n{CHECK}")})
    repo.write({"shop.py": RIGHT})
    assert verify()["evidence"]["repeats"] == 10
    assert len(set((granted / "drawn").read_text().split())) >= 13
