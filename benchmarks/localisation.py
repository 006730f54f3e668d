"""How often `fixvote locate` ranks the function that a real fix changed first, or among the first three.

python benchmarks/localisation.py REPO...    (see fix_commits.py for how the commits are picked)
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fix_commits import FixCommit, holds_up, one_function_fixes, prepare

from fixvote.errors import BadInput
from fixvote.search.survey import survey
from fixvote.settings import Settings
from fixvote.support.progress import SILENT


def ranks(repo: Path, part: str) -> Iterator[tuple[FixCommit, str, int | None]]:
    for fix, buggy in one_function_fixes(repo, part):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, repo.name)
            command = prepare(fix, folder)
            if not holds_up(fix, folder, command):
                continue
            try:
                suspects = survey(Settings(test=command), folder, (), SILENT).suspects
            except BadInput:
                suspects = ()
        places = [(suspect.path, suspect.start_line) for suspect in suspects]
        place = (fix.code_paths[0], buggy.start_line)
        yield fix, buggy.name, places.index(place) + 1 if place in places else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repos", nargs="+", type=Path, metavar="REPO")
    parser.add_argument("--part", choices=("report", "tune"), default="report")
    parser.add_argument("--limit", type=int, default=10, help="commits from each repository")
    arguments = parser.parse_args()
    found = []
    for repo in arguments.repos:
        for fix, name, rank in islice(ranks(repo.resolve(), arguments.part), arguments.limit):
            print(f"{repo.name:12} {fix.commit[:10]}  rank {rank or '-':>2}  {name}", flush=True)
            found.append(rank)
    for top in (1, 3, 10) if found else ():
        count = sum(rank is not None and rank <= top for rank in found)
        print(f"top {top}: {count} of {len(found)} ({count / len(found):.0%})")


if __name__ == "__main__":
    main()
