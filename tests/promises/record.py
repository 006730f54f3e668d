"""Store what a release writes and prints, for `test_promises.py`. Run it once, with that release installed:

python -m tests.promises.record COMMIT
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from fixvote.proposals.rewriting import with_better_message
from tests.promises import scenario
from tests.study.helpers import row
from tests.support.models import ScriptedModel


def record(folder, out):
    os.environ.update(XDG_CACHE_HOME=str(folder / "cache"), XDG_CONFIG_HOME=str(folder / "config"))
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
    interface = {"flags": scenario.flags(), "attributes": sorted(attributes), "outputs": outputs}
    text = json.dumps(interface).replace(str(folder), "FOLDER").replace(sys.executable, "python")
    (out / "interface.json").write_text(text + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch).resolve(), Path(__file__).with_name("stored") / sys.argv[1])
