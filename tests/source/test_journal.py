"""Applying is all or nothing, wherever the process dies and whatever the user does next."""

import errno
import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import filelock  # noqa: F401  (imported once here, so that no forked child has to)
import pytest

from fixvote.errors import BadInput
from fixvote.source import journal
from fixvote.source.patch import Change, apply_changes
from fixvote.support import storage
from fixvote.support.progress import SILENT, NoteKeeper

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

OLD = {"a.py": b"old a", "lib/b.py": b"old b", "lib/c.py": b"old c"}
NEW = {name: data.replace(b"old", b"new") for name, data in OLD.items()}
# The built-in functions that change the disk. The tests kill the process just before each call of one.
WRITERS = {"open", "write", "flush", "chown", "chmod", "utime", "replace", "rename", "unlink", "close"}


class Project:
    def __init__(self, root):
        self.root = root
        self.reset()

    def reset(self):
        for folder in (self.root, storage.state_folder("journal")):
            shutil.rmtree(folder, ignore_errors=True)
        (self.root / "lib").mkdir(parents=True)
        self.write(OLD)

    def write(self, files):
        for name, data in files.items():
            (self.root / name).write_bytes(data)

    def files(self):
        paths = [path for path in self.root.rglob("*") if path.is_file()]
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def apply(self):
        apply_changes([Change(self.root / name, OLD[name], NEW[name]) for name in OLD])

    def recover(self):
        progress = NoteKeeper(SILENT)
        journal.recover(self.root, progress)
        return " ".join(progress.notes)

    def undo(self):
        return journal.undo(self.root, SILENT)

    def crash_after_first_file(self):
        self.reset()
        assert killed(self.apply, lambda _: (self.root / "a.py").read_bytes() == NEW["a.py"])


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # slow, and only a power cut would tell
    return Project(tmp_path.resolve() / "project")


def killed(work, is_time):
    """Run `work` in a child that kills itself once `is_time(step)`. False if it ran to its end."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    steps, status = count(), 1

    def watch(frame, event, function):
        if event != "c_call" or function.__name__ not in WRITERS or isinstance(function.__self__, str):
            return
        is_read = frame.f_locals.get("mode") == "rb"
        if not is_read and is_time(next(steps)):
            signal.raise_signal(signal.SIGKILL)

    try:
        sys.setprofile(watch)
        work()
        status = 0
    finally:
        os._exit(status)


def records():
    return sorted(storage.state_folder("journal").glob("*.*"))


def test_a_kill_at_any_step_of_applying(project):
    outcomes = []
    while killed(project.apply, lambda at: at == len(outcomes)):
        project.recover()
        outcomes.append(project.files())
        assert outcomes[-1] in (OLD, NEW)
        assert [record.suffix for record in records()] == [".applied"] * (outcomes[-1] == NEW)
        project.reset()
    assert OLD in outcomes and NEW in outcomes


def test_an_edit_after_a_kill_at_any_step_is_kept(project):
    for step in count():
        project.reset()
        if not killed(project.apply, lambda at, step=step: at == step):
            break
        edit = {"lib/b.py": project.files()["lib/b.py"] + b" edited"}
        project.write(edit)
        project.recover()
        assert project.files() == (NEW if b"new" in edit["lib/b.py"] else OLD) | edit


EDITS = {
    "none": ({}, OLD, "rolled back"),
    "the patched file": ({"a.py": b"mine"}, NEW, "completed, and your edit to"),
    "another file": ({"lib/b.py": b"mine"}, OLD, "rolled back"),
    "both": ({"a.py": b"mine", "lib/b.py": b"mine"}, NEW, "except to"),
    "reverted by hand": ({"a.py": OLD["a.py"]}, OLD, "rolled back"),
    "part of the patch by hand": ({"lib/b.py": NEW["lib/b.py"]}, OLD, "rolled back"),
    "all of the patch by hand": (NEW, NEW, "completed"),
}


@pytest.mark.parametrize("case", EDITS)
def test_recovery_keeps_what_the_user_did_meanwhile(project, case):
    edit, rest, note = EDITS[case]
    project.crash_after_first_file()
    project.write(edit)
    assert note in project.recover()
    assert project.files() == rest | edit
    assert project.recover() == ""


@pytest.mark.parametrize("case", ["part of the patch by hand", "the patched file"])
def test_a_kill_at_any_step_of_recovery(project, case):
    edit, rest, _ = EDITS[case]
    for step in count():
        project.crash_after_first_file()
        project.write(edit)
        if not killed(project.recover, lambda at, step=step: at == step):
            break
        project.recover()
        assert project.files() == rest | edit


def test_recovery_patches_a_file_that_was_edited_in_other_lines(project):
    project.write({"lib/b.py": b"one\ntwo\n"})
    first = project.root / "a.py"
    changes = [
        Change(first, OLD["a.py"], NEW["a.py"]),
        Change(project.root / "lib/b.py", b"one\ntwo\n", b"one\n2\n"),
    ]
    assert killed(lambda: apply_changes(changes), lambda _: first.read_bytes() == NEW["a.py"])
    project.write({"a.py": b"mine", "lib/b.py": b"zero\none\ntwo\n"})
    assert "completed" in project.recover()
    assert project.files() == OLD | {"a.py": b"mine", "lib/b.py": b"zero\none\n2\n"}


def test_undo_needs_no_cache(project):
    project.apply()
    shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
    project.undo()
    assert project.files() == OLD


def test_a_deleted_folder_is_not_brought_back(project):
    project.crash_after_first_file()
    shutil.rmtree(project.root / "lib")
    project.recover()
    assert list(project.files()) == ["a.py"]


def test_another_project_is_left_alone(project, tmp_path):
    project.crash_after_first_file()
    half = project.files()
    journal.recover(tmp_path / "other", SILENT)
    assert project.files() == half


@pytest.mark.parametrize(("record", "note"), [(json.dumps({"version": 2}), "newer"), ("{", "damaged")])
def test_an_unreadable_record_changes_nothing(project, record, note):
    project.crash_after_first_file()
    half = project.files()
    records()[0].write_text(record)
    assert note in project.recover()
    assert project.files() == half


def test_applying_again_after_a_kill_recovers_first(project):
    project.crash_after_first_file()
    project.apply()
    assert project.files() == NEW


def test_undo_walks_back_through_the_applies_of_one_project(project, tmp_path):
    project.apply()
    apply_changes([Change(project.root / "a.py", NEW["a.py"], b"newer")])
    (tmp_path / "other.py").write_bytes(b"old")
    apply_changes([Change(tmp_path / "other.py", b"old", b"new")])
    assert project.undo() == [project.root / "a.py"]
    assert project.files() == NEW
    project.undo()
    assert project.files() == OLD
    with pytest.raises(BadInput, match="nothing to undo"):
        project.undo()
    assert (tmp_path / "other.py").read_bytes() == b"new"


def test_undo_never_overwrites_an_edit(project):
    project.apply()
    project.write({"lib/b.py": b"mine"})
    with pytest.raises(BadInput, match=r"b\.py has changed"):
        project.undo()
    assert project.files() == NEW | {"lib/b.py": b"mine"}
    project.write({"lib/b.py": OLD["lib/b.py"]})
    project.undo()
    assert project.files() == OLD


def test_undo_keeps_edits_to_other_lines(project):
    project.write({"a.py": b"one\ntwo\nthree\n"})
    apply_changes([Change(project.root / "a.py", b"one\ntwo\nthree\n", b"one\n2\nthree\n")])
    project.write({"a.py": b"zero\nONE\n2\nthree\nfour\n"})
    project.undo()
    assert project.files()["a.py"] == b"zero\nONE\ntwo\nthree\nfour\n"


def test_files_are_added_and_removed_whole_wherever_the_process_dies(project):
    changes = [
        Change(project.root / "new/d.py", b"", b"d", creates=True),
        Change(project.root / "a.py", OLD["a.py"], b"", deletes=True),
        Change(project.root / "lib/b.py", OLD["lib/b.py"], b"b"),
    ]
    patched = {"new/d.py": b"d", "lib/b.py": b"b", "lib/c.py": OLD["lib/c.py"]}
    for step in count():
        project.reset()
        if not killed(lambda: apply_changes(changes), lambda at, step=step: at == step):
            break
        project.recover()
        assert project.files() in (OLD, patched)
    assert project.files() == patched
    project.undo()
    assert project.files() == OLD


def test_a_kill_at_any_step_of_undo(project):
    for step in count():
        project.reset()
        project.apply()
        if not killed(project.undo, lambda at, step=step: at == step):
            break
        with suppress(BadInput):  # the killed undo may have finished
            project.undo()
        assert project.files() == OLD


def test_only_the_latest_records_are_kept(project):
    project.apply()
    path = project.root / "a.py"
    for number in range(105):
        apply_changes([Change(path, path.read_bytes(), b"%d" % number)])
    assert len(records()) == 100
    project.undo()
    assert path.read_bytes() == b"103"


@pytest.mark.parametrize("write", range(4))
def test_a_full_disk_names_the_folder(project, monkeypatch, write):
    folder = [storage.state_folder("journal"), *((project.root / name).parent for name in OLD)][write]
    writes = count()

    def fsync(_):
        if next(writes) >= write:
            raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(BadInput, match=f"{folder}: No space left; nothing was written"):
        project.apply()
    assert (project.files(), records()) == (OLD, [])


@pytest.mark.parametrize("error", [PermissionError(errno.EPERM, "Not permitted"), KeyboardInterrupt()])
def test_a_failure_between_two_files_is_rolled_back_at_once(project, monkeypatch, error):
    def replace(path, target):
        if target.name == "c.py":
            raise error
        return rename(path, target)

    rename = Path.replace
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises((BadInput, KeyboardInterrupt)):
        project.apply()
    assert (project.files(), records()) == (OLD, [])


def test_a_file_with_the_longest_name(project):
    project.write({"n" * 255: b"old"})
    apply_changes([Change(project.root / ("n" * 255), b"old", b"new")])
    assert project.files() == OLD | {"n" * 255: b"new"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
def test_root_keeps_the_owner_and_the_file_is_new_to_build_tools(project):
    path = project.root / "a.py"
    os.chown(path, 1234, 4321)
    os.utime(path, (1, 1))
    project.apply()
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 4321)
    assert path.stat().st_mtime > 1
