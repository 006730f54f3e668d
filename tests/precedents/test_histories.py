"""Odd histories and odd clones."""

import os
from pathlib import Path

import pytest

from fixvote.precedents.store import update_index
from tests.precedents.helpers import Notes, fix, function, mined
from tests.support.repos import Repo


def commits(path):
    return [past.commit for past in mined(path)]


def branch_with_fix(repo, message):
    repo.commit("Start", {"total.py": function()})
    repo.git("checkout", "-qb", "topic")
    commit = repo.commit(message, {"total.py": function(operator="+")})
    repo.git("checkout", "-q", "main")
    repo.commit("Other work", {"notes.txt": "x"})
    return commit


def merge(repo):
    repo.git("merge", "-q", "--no-ff", "topic", "-m", "Merge pull request #1 from a/topic\n\nFix the tax")
    return repo.git("rev-parse", "HEAD")


def test_a_merge_does_not_repeat_its_branch(repo):
    commit = branch_with_fix(repo, "Fix the sign")
    repo.git("checkout", "-q", "topic")
    repo.commit("Review", {"total.py": function(operator="+").replace("2)", "3)")})
    repo.git("checkout", "-q", "main")
    merge(repo)
    assert commits(repo.path) == [commit]


def test_only_the_pull_request_says_fix(repo):
    branch_with_fix(repo, "wip")
    commit = merge(repo)
    assert [(past.commit, past.message) for past in mined(repo.path)] == [(commit, "Fix the tax")]
    repo.git("revert", "--no-edit", "-m", "1", commit)
    assert commits(repo.path) == []


@pytest.mark.parametrize("copy", [("cherry-pick", "topic"), ("merge", "--squash", "topic")])
def test_a_copied_fix_counts_once(repo, copy):
    branch_with_fix(repo, "Fix the sign")
    repo.git(*copy)
    repo.commit("Fix the sign (#1)", {})
    merge(repo)
    assert len(commits(repo.path)) == 1


def test_a_reverted_fix_is_gone_until_it_is_reapplied(repo):
    commit = fix(repo)
    assert commits(repo.path) == [commit]
    repo.git("revert", "--no-edit", "HEAD")
    assert commits(repo.path) == []
    repo.git("revert", "--no-edit", "HEAD")
    assert commits(repo.path) == [commit]
    repo.commit("Back out the tax change", {"total.py": function()})
    assert commits(repo.path) == []


def test_only_ancestors_of_head_are_served_and_switching_mines_nothing(repo):
    commit = branch_with_fix(repo, "Fix the sign")
    assert commits(repo.path) == []
    repo.git("checkout", "-q", "--detach", "topic")
    assert commits(repo.path) == [commit]
    repo.git("checkout", "-q", "main")
    index = update_index(repo.path)
    assert (index.new_commits, index.precedents()) == (0, [])


def test_rewritten_history(repo):
    old = fix(repo)
    assert commits(repo.path) == [old]
    repo.git("commit", "-q", "--amend", "-m", "Fix the tax again")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert [past.message for past in mined(repo.path)] == ["Fix the tax again"]


def test_submodules_links_and_binary_files(repo):
    repo.commit("Start", {"total.py": function(), "logo.png": b"\x89\0"})
    repo.write({"total.py": function(operator="+"), "logo.png": b"\x89\1"})
    (repo.path / "link.py").symlink_to("total.py")
    repo.git("add", "-A")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library.js")
    repo.git("commit", "-qm", "Fix the sign")
    assert len(commits(repo.path)) == 1


def test_other_encodings_and_the_users_settings(repo):
    settings = (
        "[color]\nui=always\n[core]\nquotepath=true\n[log]\nshowSignature=true\n[diff]\nrenames=copies\n"
    )
    Path(os.environ["GIT_CONFIG_GLOBAL"]).write_text(settings + "[safe]\nbareRepository=explicit\n")
    stream = b""
    for header, message, code in (
        (b"", b"Start", function()),
        (b"encoding cp1251\n", b"Fix \xe4\xe0", function(operator="+")),
    ):
        stream += b"commit refs/heads/main\ncommitter T <t@example.invalid> 1 +0000\n" + header
        stream += b"data %d\n%s\nM 100644 inline caf\xe9 a.py\n" % (len(message), message)
        stream += b"data %d\n%s\n" % (len(code), code.encode())
    repo.git("fast-import", "--quiet", stdin=stream)
    [past] = mined(repo.path)
    assert past.message == "Fix \u0434\u0430"
    assert past.id.endswith(":café a.py::total")


def test_bare_sparse_and_linked_checkouts(repo, tmp_path):
    commit = fix(repo, path="src/total.py")
    repo.git("clone", "-q", "--bare", ".", str(tmp_path / "bare"))
    repo.git("clone", "-q", "--sparse", ".", str(tmp_path / "sparse"))
    repo.git("worktree", "add", "-q", str(tmp_path / "linked"))
    for folder in (tmp_path / "bare", tmp_path / "sparse", repo.path / "src"):
        assert commits(folder) == [commit]
    linked = update_index(tmp_path / "linked")
    assert (linked.new_commits, linked.languages) == (0, {"python": 1})


@pytest.mark.parametrize("default", ["sha1", "sha256"])
@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_either_hash_algorithm_whatever_git_defaults_to(tmp_path, monkeypatch, algorithm, default):
    repo = Repo(tmp_path)
    repo.git("init", "-q", f"--object-format={algorithm}")
    monkeypatch.setenv("GIT_DEFAULT_HASH", default)
    commit = fix(repo)
    assert commits(repo.path) == [commit]


def test_a_shallow_clone_gets_a_hint_and_deepens(repo, tmp_path):
    first, second = fix(repo, "a"), fix(repo, "b")
    repo.git("clone", "-q", "--depth=3", repo.path.as_uri(), str(tmp_path / "shallow"))
    notes = Notes()
    assert [past.commit for past in update_index(tmp_path / "shallow", progress=notes).precedents()] == [
        second
    ]
    assert "git fetch --unshallow" in notes.notes[0]
    Repo(tmp_path / "shallow").git("fetch", "-q", "--unshallow")
    assert commits(tmp_path / "shallow") == [second, first]


@pytest.mark.parametrize("omitted", ["blob:none", "tree:0"])
def test_a_partial_clone_is_read_without_fetching(repo, tmp_path, omitted):
    first = fix(repo, "a")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", f"--filter={omitted}", repo.path.as_uri(), str(tmp_path / "partial"))
    clone, notes = Repo(tmp_path / "partial"), Notes()
    second = fix(clone, "b")
    objects = clone.git("count-objects", "-v")
    assert [past.commit for past in update_index(clone.path, progress=notes).precedents()] == [second]
    assert clone.git("count-objects", "-v") == objects
    assert "not in this clone" in notes.notes[0]
    clone.git("show", first)  # the user's own git fetches them
    assert commits(clone.path) == [second, first]
