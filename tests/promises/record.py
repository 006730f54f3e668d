"""Store what a release writes and prints, for `test_promises.py`. Run it once, with that release installed:

python -m tests.promises.record COMMIT
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from fixvote.proposals.prompt.messages import with_better_message
from fixvote.source.patch import Change, apply_changes
from tests.models.embedded.conftest import save_tiny
from tests.promises import scenario
from tests.source.test_journal import killed
from tests.study.helpers import row
from tests.support.fixing import TEST
from tests.support.models import ScriptedModel


def record(folder, out):
    os.environ.update(
        {f"XDG_{kind.upper()}_HOME": str(folder / kind) for kind in ("cache", "config", "state")}
    )
    repo, cache = scenario.make_project(folder), folder / "cache/fixvote"
    with scenario.service(scenario.PORT) as server:
        attributes = scenario.attributes(scenario.library_result(repo, server))
        outputs = scenario.outputs(repo, server)
    with_better_message(row("add", message="fix bug"), ScriptedModel(["Add the operands in add"]))

    for name in ("eval", "backtest"):
        shutil.copytree(folder / name, out / name, ignore=shutil.ignore_patterns("*lock", "*.html", "*.svg"))
    for name in ("samples", "search", "messages", "replay"):
        if (cache / name).exists():
            shutil.copytree(cache / name, out / "cache" / name)
    shutil.copy(folder / "exported.jsonl", out)
    # These files are named after the project's path, which differs in each test.
    shutil.copy(*cache.glob("index/*/journal"), out)
    shutil.copy(*cache.glob("index/*/*.snapshot"), out / "snapshot")
    (last,) = cache.glob("results/*.json")
    (out / "last_result.json").write_text(last.read_text().replace(str(folder), "FOLDER"))
    record_graphs(repo, out)
    record_applying(repo, out)
    interface = {"flags": scenario.flags(), "attributes": sorted(attributes), "outputs": outputs}
    text = json.dumps(interface).replace(str(folder), "FOLDER").replace(sys.executable, "python")
    (out / "interface.json").write_text(text + "\n")


def record_graphs(repo, out):
    """A tiny model, the graphs that were prepared from it, and its replies."""
    folder, kept = repo.path.parent, repo.path.parent / "embedded"
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    save_tiny(folder / "model", "llama", max_position_embeddings=2048, **sizes)
    replies = scenario.embedded_outputs(repo)
    shutil.copytree(folder / "model", kept / "model")
    for graphs in folder.glob("cache/fixvote/graphs/*"):
        shutil.copytree(graphs, kept / graphs.name.partition("-")[2])
    (kept / "replies.json").write_text(json.dumps(replies))
    shutil.make_archive(out / "embedded", "xztar", kept)


def record_applying(repo, out):
    """A verified result, and the journal of two applies, the second undone, and of one killed halfway."""
    folder = repo.path.parent
    scenario.fixvote(repo, "fix", "--test", TEST, "--model", "none")
    (last,) = folder.glob("cache/fixvote/results/*.json")
    text = last.read_text().replace(str(folder), "FOLDER").replace(sys.executable, "python")
    (out / "verified_result.json").write_text(text)
    scenario.fixvote(repo, "apply")
    paths = [repo.path / name for name in ("mean_age.py", "mean_size.py")]
    changes = [Change(path, path.read_bytes(), b"half = 1\n") for path in paths]
    apply_changes(changes)
    subprocess.run([sys.executable, "-m", "fixvote", "undo"], cwd=repo.path, check=True)
    assert killed(lambda: apply_changes(changes), lambda _: paths[0].read_bytes() != changes[0].before)

    for name in repo.git("ls-files", "--modified", "--others", "--exclude=__pycache__").splitlines():
        (out / "applying/project").mkdir(parents=True, exist_ok=True)
        (out / "applying/project" / f"{name}.stored").write_bytes((repo.path / name).read_bytes())
    for path in folder.glob("*/fixvote/journal/*.*"):
        copy = out / "applying" / path.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(path.read_text().replace(str(folder), "FOLDER"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch).resolve(), Path(__file__).with_name("stored") / sys.argv[1])
