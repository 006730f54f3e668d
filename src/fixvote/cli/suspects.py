"""How `fixvote locate` reads on the terminal."""

import textwrap
from collections.abc import Sequence

from fixvote.cli.terminal import say
from fixvote.search.survey import ScoredLocation

_LINES_SHOWN = (5, 3, 3)  # for the first suspects; each later one shows its best line
_CODE_WIDTH = 100


def show_suspects(suspects: Sequence[ScoredLocation]) -> None:
    for place, suspect in enumerate(suspects):
        say(f"{place + 1:2}. {suspect.path}::{suspect.name}  line {suspect.start_line}", "bold", result=True)
        say(f"    {'; '.join(suspect.reasons)}", result=True)
        for line in suspect.lines[: _LINES_SHOWN[place] if place < len(_LINES_SHOWN) else 1]:
            code = line.code[:_CODE_WIDTH] + " ..." * (len(line.code) > _CODE_WIDTH)
            say(f"    {line.line:5} | {code}", result=True)
            if line.reasons:
                say(textwrap.indent("; ".join(line.reasons), " " * 14), "dim", result=True)
