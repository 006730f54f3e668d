import pytest

from fixvote.errors import BadInput
from fixvote.source.diffs import read_diff
from fixvote.source.patch import Change, unified_diff

DIFF = "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+café\n three\n"
OLD, NEW = b"one\ntwo\nthree\n", "one\ncafé\nthree\n".encode()


@pytest.fixture
def read(repo):
    repo.commit("Start", {"a.txt": OLD, "lib/b c.txt": OLD, "gone.bin": b"\0\1", "dos.txt": b"a\r\nb\r\n"})
    return lambda data, folder=".": read_diff(data, repo.path, repo.path / folder)


@pytest.mark.parametrize(
    "data",
    [
        DIFF.encode(),
        DIFF.encode("utf-8-sig"),
        DIFF.replace("\n", "\r\n").encode("utf-16"),
        DIFF.replace("\n", "\r\n").encode(),
        DIFF.rstrip().encode(),
        DIFF.replace("-1,3 +1,3", "-7,9 +7,9").encode(),
        DIFF.replace("a/a.txt", "a.txt.orig").replace("b/", "").encode(),
        f"Here it is:\n```diff\n{DIFF}```\n".encode(),
    ],
)
def test_a_diff_is_read_however_it_was_saved(repo, read, data):
    assert read(data).changes == (Change(repo.path / "a.txt", OLD, NEW),)


def test_paths_may_start_at_the_current_folder(repo, read):
    assert (
        read(DIFF.replace("a.txt", "b c.txt\t").encode(), "lib").changes[0].path == repo.path / "lib/b c.txt"
    )


def test_every_kind_of_change_is_read_applied_or_not_and_written_again(repo, read, tmp_path):
    files = {"a.txt": None, "new/a.txt": OLD, "lib/b c.txt": NEW, "gone.bin": None, "dos.txt": b"a\r\nB\r\n"}
    repo.write(files | {"empty": b"", "new.bin": b"\0\2"})
    repo.git("add", "-A")
    repo.git("diff", "--cached", "--binary", "-M", f"--output={tmp_path}/patch")
    tree, applied = repo.git("write-tree"), read((tmp_path / "patch").read_bytes())
    repo.git("reset", "--hard")
    diff = read((tmp_path / "patch").read_bytes())
    assert (applied.is_applied, diff.is_applied, applied.changes) == (True, False, diff.changes)
    assert repo.git("status", "--porcelain") == ""
    repo.git("apply", "--index", stdin=unified_diff(diff.changes, repo.path, utf8=True))
    assert repo.git("write-tree") == tree


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("def mean(): pass\n", "not a unified diff"),
        (DIFF.replace("-two", "-2"), "does not apply: .*a.txt"),
        (DIFF.replace("a.txt", "missing.txt"), "missing.txt"),
        (DIFF.replace("café", "two"), "changes nothing"),
        (DIFF.replace("a.txt", "../outside/a.txt"), "not a path within"),
        (DIFF.replace("a.txt", "link/a.txt"), "not a path within"),
        (DIFF.replace("a.txt", ".git/config"), "git's own"),
        ("diff --git a/a.txt b/a.txt\nold mode 100644\nnew mode 100755\n", "mode"),
        pytest.param("x" * 10_000_001, "10 MB", id="huge"),
    ],
)
def test_what_cannot_be_judged_is_refused_with_its_cause(repo, read, tmp_path, text, cause):
    (repo.path / "link").symlink_to(tmp_path)
    with pytest.raises(BadInput, match=cause):
        read(text.encode())
