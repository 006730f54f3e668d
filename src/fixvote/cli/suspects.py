"""How `fixvote locate` reads on the terminal. It fits on a screen of 24 rows."""

import shutil
from collections.abc import Sequence

from fixvote.cli.terminal import say
from fixvote.search.survey import ScoredLocation

_LINES_SHOWN = (3, 2, 1, 0, 0)  # for each suspect that is shown


def show_suspects(suspects: Sequence[ScoredLocation]) -> None:
    for place, (suspect, count) in enumerate(zip(suspects, _LINES_SHOWN, strict=False), 1):
        say(f"{place:2}. {suspect.path}::{suspect.name}  line {suspect.start_line}", "bold", result=True)
        if count:
            _row(f"    {'; '.join(suspect.reasons)}")
        for line in suspect.lines[:count]:
            _row(f"    {line.line:5} | {line.code}")
            if line.reasons and place == 1:
                _row(" " * 14 + "; ".join(line.reasons), "dim")
    if (more := len(suspects) - len(_LINES_SHOWN)) > 0:
        say(f"    and {more} more; --json lists them all", result=True)


def _row(text: str, style: str = "") -> None:
    width = shutil.get_terminal_size().columns
    say(text if len(text) <= width else f"{text[: width - 4]} ...", style, result=True)
