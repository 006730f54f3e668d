"""Which changes count as a turn's own, after git has moved HEAD."""

import pytest

from fixvote.source.arrivals import History, with_arrivals
from fixvote.source.noting import Store
from tests.support.repos import Repo

LINES = "".join(f"{number}\n" for number in range(10))


@pytest.fixture
def turn(repo, tmp_path):
    """A clone with unpushed and uncommitted work, and a function that gives the lines changed since."""
    repo.commit("Begin", {"shared": LINES, "old": "old\n", "draft": "draft\n"})
    repo.git("clone", "-q", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    clone.commit("The user's", {"shared": LINES.replace("0", "user"), "unpushed": "unpushed\n"})
    clone.write({"draft": "uncommitted\n", "untracked": "untracked\n"})
    store, then = Store(clone.path, tmp_path / "store"), History.of(clone.path)
    noted = store.commit(store.working_tree(), then.head)
    repo.commit("A colleague's", {"shared": LINES.replace("9", "theirs"), "old": None, "new": "new\n"})

    def own_work():
        since = with_arrivals(store, noted, then, now := store.working_tree())
        lines = store.git("diff", "-U0", since, now).splitlines()
        return [line for line in lines if line[0] in "+-" and line[1] not in "+-"]

    return clone, own_work


def work(clone, word):
    clone.write({word: f"{word}\n"})
    clone.git("add", word)
    clone.git("commit", "-qm", word)


@pytest.mark.parametrize("way", ["--rebase", "--no-rebase"])
def test_a_pull_is_not_own_work_and_a_pushed_commit_is(turn, way):
    clone, own_work = turn
    work(clone, "first")
    clone.git("pull", "-q", "--autostash", "--no-edit", way)
    work(clone, "second")
    clone.git("push", "-q", "origin", "HEAD:topic")
    assert own_work() == ["+first", "+second"]


@pytest.mark.parametrize("puts_work_aside", [False, True])
def test_another_branch_is_not_own_work(turn, puts_work_aside):
    clone, own_work = turn
    if puts_work_aside:
        clone.git("stash", "-u")
    clone.git("fetch", "-q")
    clone.git("switch", "-qc", "topic", "origin/main")
    work(clone, "first")
    assert own_work() == ["+first"]


def test_a_commit_on_a_new_branch_is_own_work_once_it_is_merged(turn):
    clone, own_work = turn
    clone.git("switch", "-qc", "topic")
    work(clone, "first")
    clone.git("switch", "-q", "main")
    clone.git("merge", "-q", "topic")
    assert own_work() == ["+first"]


def test_to_drop_a_commit_is_own_work(turn):
    clone, own_work = turn
    clone.git("reset", "-q", "--keep", "HEAD~")
    assert own_work() == ["-user", "+0", "-unpushed"]
