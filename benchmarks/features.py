"""Real feature commits, for slips to be written into. The rule looks at no result of fixvote's.

Newest first, a commit is taken if it is no merge, its subject has a word of `NEW` and none of `OTHER`, and it
changes tests and adds 5 to 120 lines of other code. The suite must pass on it, and fail on its parent's code.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from workplaces import Workplace

from fixvote.source.roles import is_test_path

NEW = re.compile(r"(?i)\b(add(s|ed)?|feat|support|implement|allow|introduce|improve)\b")
OTHER = re.compile(
    r"(?i)\b(fix\w*|bug\w*|revert|drop|remove|refactor|perf\w*|tests?|typ(e|es|ing)|lint\w*|docs?)\b"
)
ADDED_LINES = range(5, 121)


def is_code(path: str) -> bool:
    return path.endswith((".py", ".ts", ".rs")) and not is_test_path(path)


def features(repo: Path, place: Workplace) -> Iterator[str]:
    log = Workplace(repo).git("log", "--no-merges", "--no-renames", "--numstat", "--format=%x01%H %s")
    for entry in log.split("\x01")[1:]:
        head, *listing = entry.splitlines()
        commit, _, subject = head.partition(" ")
        added = {path: count for count, _, path in (line.split("\t") for line in listing if line)}
        code, tests = (
            [path for path in added if is_code(path)],
            [path for path in added if is_test_path(path)],
        )
        if not NEW.search(subject) or OTHER.search(subject) or not tests:
            continue
        if sum(int(added[path]) for path in code) not in ADDED_LINES:
            continue
        place.check_out(repo, commit)
        place.install("slips")
        place.git("add", "-A")
        place.git("restore", "--source", "HEAD", "--", *code)
        if not place.passes(*(path for path in tests if re.search(r"/test_\w+\.py$", path))):
            place.git("restore", "--", *code)
            if place.passes():
                yield commit
