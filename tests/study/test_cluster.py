"""A real Dask cluster on loopback, with worker processes."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from fixvote.errors import BadInput, ModelFailed
from fixvote.models.protocol import Reply
from fixvote.support.progress import Progress
from tests.study.helpers import answering, asked_for, files, lines, stored, study
from tests.support.adapters import save_adapter

distributed = pytest.importorskip("distributed")


class LoggingModel:
    """Logs each draw with its process, and with `stall` hangs the first time that it comes to that one."""

    name = "scripted:test"

    def __init__(self, folder, stall=None):
        self.folder, self.stall = folder, stall

    def sample(self, request):
        if request.seed == 13:
            raise ModelFailed("the service went away")
        for index in request.indices:
            if (asked_for(request), index) == self.stall and not (self.folder / "stalled").exists():
                (self.folder / "pid").write_text(str(os.getpid()))
                (self.folder / "pid").rename(self.folder / "stalled")
                time.sleep(120)
            with (self.folder / "log").open("a") as log:
                log.write(f"{os.getpid()}\n")
            turn = index * request.seed + len(str(request.messages))
            yield Reply(index, answering(["a + b", "a * b", "a + b", "b - a", "b"])(request, turn))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("dask"),
        env={"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))},
    ) as started:
        yield started


def test_a_failure_on_a_worker_is_the_runs_failure(cluster, tmp_path):
    with pytest.raises(ModelFailed, match="went away"):
        study(tmp_path, LoggingModel(tmp_path), "sc", seed=13, cluster=cluster.scheduler_address)
    assert not cluster.scheduler.worker_plugins.keys() - {"shuffle"}


def test_workers_must_have_the_adapter_that_the_run_names(cluster, tmp_path, monkeypatch, cli):
    save_adapter(only_here := tmp_path / "adapter.safetensors")
    monkeypatch.setattr("fixvote.models.embedded.adapter.SHIPPED", only_here)
    flags = ("--method", "greedy", "--shots", "0", "--offline", "--cluster", cluster.scheduler_address)
    status, _, errors = cli("eval", str(files(tmp_path)[0]), "--out", str(tmp_path / "run"), *flags)
    assert (status, 'the adapter "shipped"' in errors) == (2, True)


def test_a_cluster_that_loses_a_worker_equals_one_process(cluster, tmp_path):
    methods, model = ("greedy", "sc-bm25", "replay"), LoggingModel(tmp_path, stall=("bug1", 3))
    with ThreadPoolExecutor(1) as threads:
        run = threads.submit(study, tmp_path, model, *methods, seed=7, cluster=cluster.scheduler_address)
        while not (tmp_path / "stalled").exists() and not run.done():
            time.sleep(0.05)
        victim = int((tmp_path / "stalled").read_text())
        assert victim in [nanny.pid for nanny in cluster.workers.values()]
        psutil.Process(victim).kill()
        spread = run.result()
    workers = (tmp_path / "log").read_text().split()
    assert len(workers) == 4 * 6, "a stored sample was drawn again"
    assert len(set(workers)) >= 2 and str(os.getpid()) not in workers

    alone = study(tmp_path, LoggingModel(tmp_path), *methods, seed=7, out="alone")
    assert stored(tmp_path / "run") == stored(tmp_path / "alone")
    assert lines(tmp_path / "run/predictions.jsonl") == lines(tmp_path / "alone/predictions.jsonl")
    assert [(s.accuracy, s.curve) for s in spread.methods] == [(s.accuracy, s.curve) for s in alone.methods]


def test_a_method_in_a_file_that_workers_cannot_import_runs_on_them(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "clustered_helper.py").write_text("def length(sample):\n    return len(sample.code)\n")
    (tmp_path / "mine.py").write_text(
        "import clustered_helper, fixvote\n"
        "short = fixvote.StudyMethod('short', vote=lambda bug, all: min(all, key=clustered_helper.length))\n"
    )
    method, address = f"{tmp_path}/mine.py:short", cluster.scheduler_address
    study(tmp_path, LoggingModel(tmp_path), method, seed=1, limit=2, cluster=address)
    assert str(os.getpid()) not in (tmp_path / "log").read_text().split()
    assert [row["code"][-8:] for row in lines(tmp_path / "run/predictions.jsonl")] == ["return b"] * 2
    assert len(lines(tmp_path / "run/prompts.jsonl")) == 2


def test_a_malformed_address_is_one_line(tmp_path):
    with pytest.raises(BadInput, match="cannot reach a Dask scheduler"):
        study(tmp_path, None, "replay", cluster="nonsense://127.0.0.1")


class KillingWhenDone(Progress):
    """Kills every worker once the last bug is done, and gives Dask the time to run its lost task again."""

    def __init__(self, cluster):
        self.cluster, self.killed = cluster, set()

    def step(self, label, done=0, total=None, detail=""):
        if done == total == 1 and not self.killed:
            self.killed = {nanny.pid for nanny in self.cluster.workers.values()}
            for pid in self.killed:
                psutil.Process(pid).kill()
            tasks = self.cluster.scheduler.tasks.values()
            for is_lost in (True, False):
                while any(task.state != "memory" for task in list(tasks)) != is_lost:
                    time.sleep(0.01)


def test_a_finished_bug_is_not_drawn_again_when_its_worker_dies(cluster, tmp_path):
    progress, address = KillingWhenDone(cluster), cluster.scheduler_address
    study(tmp_path, LoggingModel(tmp_path), "sc", limit=1, cluster=address, progress=progress)
    assert progress.killed and len((tmp_path / "log").read_text().split()) == 5
