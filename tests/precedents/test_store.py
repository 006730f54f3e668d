"""The index in the cache, and the processes that fill it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from fixvote.errors import BadInput
from fixvote.precedents import workers
from fixvote.precedents.store import update_index
from fixvote.support.progress import Progress
from fixvote.support.storage import cache_folder
from tests.precedents.helpers import fix, import_fixes

# No __main__ guard, as in a user's script.
SCRIPT = """import sys, pathlib
from fixvote.precedents import store, workers
workers.cores = lambda: 2
index = store.update_index(pathlib.Path(sys.argv[1]))
print(len(index.precedents()), index.new_commits)
"""


def test_only_new_commits_are_mined(repo):
    fix(repo, "a")
    assert update_index(repo.path).new_commits == 2
    assert update_index(repo.path).new_commits == 0
    fix(repo, "b")
    index = update_index(repo.path)
    assert (index.commits, index.new_commits, index.languages) == (4, 2, {"python": 2})
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_no_repository_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match="not a git repository"):
        update_index(tmp_path)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-40], lambda data: data.replace(b"price", b"prize")]
)
def test_a_damaged_index_is_repaired(repo, damage):
    fix(repo)
    before = update_index(repo.path).precedents()
    for file in cache_folder("index").glob("*/*"):
        file.write_bytes(damage(file.read_bytes()))
    assert update_index(repo.path).precedents() == before
    assert update_index(repo.path).new_commits == 0


def test_an_interrupted_index_resumes(repo, monkeypatch):
    class Interrupt(Progress):
        def step(self, label, done=0, total=None, detail=""):
            if done > 1:
                raise KeyboardInterrupt

    monkeypatch.setattr(workers, "cores", lambda: 2)
    import_fixes(repo, 250)
    children = set(psutil.Process().children(recursive=True))
    with pytest.raises(KeyboardInterrupt):
        update_index(repo.path, progress=Interrupt())
    assert set(psutil.Process().children(recursive=True)) <= children
    index = update_index(repo.path)
    assert 0 < index.new_commits < 250
    assert [past.message for past in index.precedents()] == [f"Fix f{n}" for n in reversed(range(250))]


def test_two_scripts_at_once_share_the_work(repo, tmp_path):
    import_fixes(repo, 130)
    (tmp_path / "script.py").write_text(SCRIPT)
    repo.write({"pickle.py": "raise SystemExit('the project hid a standard module')"})
    command = [sys.executable, tmp_path / "script.py", repo.path]
    runs = [subprocess.Popen(command, cwd=repo.path, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(run.communicate()[0] for run in runs) == ["130 0\n", "130 131\n"]


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_leaves_no_traceback_or_process():
    script = """import time
from fixvote.precedents import workers
workers.cores = lambda: 2
try:
    for _ in workers.on_all_cores(time.sleep, [60, 0]):
        print(flush=True)
except KeyboardInterrupt:
    raise SystemExit(130)
"""
    pipe = subprocess.PIPE
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n" + script
    run = subprocess.Popen([sys.executable, "-c", script], stdout=pipe, stderr=pipe, start_new_session=True)
    run.stdout.readline()
    children = psutil.Process(run.pid).children()
    os.killpg(run.pid, signal.SIGINT)
    assert (run.communicate(timeout=30)[1], run.returncode) == (b"", 130)
    assert children
    assert not any(child.is_running() for child in children)


def test_a_job_that_kills_its_worker_costs_only_itself(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    jobs = ["1 + 1", "__import__('os')._exit(1)", "2 + 2", "3 + 3"]
    assert dict(workers.on_all_cores(eval, jobs)) == dict(zip(jobs, [2, None, 4, 6], strict=True))
    with pytest.raises(ZeroDivisionError):
        list(workers.on_all_cores(eval, ["1", "1 / 0"]))


def test_checking_an_index_imports_nothing_heavy(repo):
    fix(repo)
    update_index(repo.path)
    script = SCRIPT + "print(sorted({'numpy', 'tree_sitter', 'filelock'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script, repo.path], text=True) == "1 0\n[]\n"
