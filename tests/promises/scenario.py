"""One user's project and data, as both a release and today's code are run on them."""

import json
import os
import subprocess
import sys
from unittest import mock

from tests.support.fixing import BUGGY, CALC, CHECK, RIGHT, TEST, WRONG
from tests.support.repos import Repo
from tests.support.services import FakeService

# The sample cache tells services apart by their address, so the port has to be the same every time.
PORT = 18347
# The same dates give the same commit hashes.
DATES = {"GIT_AUTHOR_DATE": "2026-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2026-01-01T00:00:00Z"}
# A template mends this bug too, and may come first.
REPLAYING = ("fix", "--test", TEST, "--model", "none", "--no-templates")


def function(name, result):
    return f"def {name}(values):\n    return {result}"


def row(name, buggy, fixed, message):
    code = {"buggy": function(name, buggy), "fixed": function(name, fixed)}
    return {"id": name, "language": "python", "message": message, **code}


# A pool of 100 precedents is the smallest whose BM25 index is stored.
POOL = [row(f"at{n}", f"values[{n}]", f"values[{n} - 1]", f"Count item {n} from zero") for n in range(100)]
BUGS = [{"id": "mean", "language": "python", "buggy": BUGGY, "fixed": RIGHT, "message": "Divide by n"}]
BALLOTS = [BUGS[0] | {"samples": [{"code": RIGHT, "passed": True}, {"code": WRONG, "passed": False}]}]


def make_project(folder):
    repo = Repo.create(folder / "project")
    with mock.patch.dict(os.environ, DATES):
        for name in ("mean_age", "mean_size"):
            repo.commit(f"Add {name}", {f"{name}.py": BUGGY.replace("mean", name) + "\n"})
            repo.commit(f"Fix the divisor in {name}", {f"{name}.py": RIGHT.replace("mean", name) + "\n"})
        repo.commit("Add calc", {"calc.py": CALC, "test_calc.py": CHECK})
    for name, rows in (("pool", POOL), ("bugs", BUGS), ("ballots", BALLOTS)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return repo


def service(port=0):
    return FakeService(
        [f"Divide by n\n\n```python\n{code}\n```" for code in (RIGHT, RIGHT, WRONG)], port=port
    )


def served(server):
    return "--model", "openai:fake", "--base-url", server.url(), "--samples", "3"


def fixvote(repo, *args):
    """The JSON that a command prints."""
    done = subprocess.run(
        [sys.executable, "-m", "fixvote", *args, "--json"], cwd=repo.path, capture_output=True, text=True
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def studies(server):
    """The command that makes each run folder."""
    methods = ("--method", "sc", "--method", "replay")
    return {
        "eval": ("eval", "../bugs.jsonl", "--precedents", "../pool.jsonl", *methods, *served(server)),
        "backtest": ("backtest", *served(server)),
    }


def outputs(repo, server):
    """What each command prints with --json. The last result is then that of `fix`."""
    commands = {
        "index": ("index", "--export", "../exported.jsonl"),
        "precedents": ("precedents", "calc.py::mean", "--precedents", "../pool.jsonl"),
        "locate": ("locate", "--test", TEST),
        "vote": ("vote", "../ballots.jsonl"),
        **{name: (*args, "--out", f"../{name}") for name, args in studies(server).items()},
        "report": ("report", "../eval"),
        "error": ("fix", "missing.py::mean"),
        "dry_run": ("fix", "calc.py::mean", "--dry-run", *served(server)),
        "replayed": REPLAYING,
        "fix": ("fix", "calc.py::mean", "--no-replay", "--price", "1,2", *served(server)),
    }
    return {name: fixvote(repo, *args) for name, args in commands.items()}


def embedded_outputs(repo):
    """The replies of the tiny model in ../model. They need its graphs in both precisions."""
    os.utime(repo.path.parent / "model/model.safetensors", (0, 0))  # the graphs are named after this time
    flags = ("--model", "local:../model", "--device", "cpu", "--offline", "--shots", "0", "--samples", "3")
    assert fixvote(repo, "fix", "calc.py::mean", "--no-replay", *flags)["samples"] == 3
    fixvote(repo, "eval", "../bugs.jsonl", "--method", "sc", "--max-tokens", "12", "--out", "../tiny", *flags)
    samples = map(json.loads, (repo.path.parent / "tiny/samples.jsonl").read_text().splitlines())
    return [sample["reply"] for sample in sorted(samples, key=lambda sample: sample["index"])]


def flags():
    """Each command's arguments and flags, and whether each takes a value and may be repeated."""
    from fixvote.cli import fixvote

    return {
        f"{name} {flag}": [not getattr(option, "is_flag", False), option.multiple or option.nargs < 0]
        for name, command in fixvote.commands.items()
        for option in command.params
        for flag in option.opts + option.secondary_opts
    }


def attributes(value, path="Repair"):
    """The path of every public attribute of a result, and of the values in it."""
    if isinstance(value, tuple):
        return {found for item in value for found in attributes(item, path)}
    if not type(value).__module__.startswith("fixvote"):
        return set()
    inner = {f"{path}.{name}": getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {found for name, item in inner.items() for found in (name, *attributes(item, name))}


def library_result(repo, server):
    import fixvote

    return fixvote.fix(
        "calc.py::mean", hint="Divisor", cwd=repo.path, model="openai:fake", base_url=server.url(), samples=3
    )
