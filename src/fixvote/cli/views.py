"""How a repair reads on the terminal."""

import difflib
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from fixvote.cli.terminal import print_exactly, rejections, say, say_diff
from fixvote.integrations.judgement import can_be_accepted, judgement
from fixvote.integrations.wording import Line, verdict
from fixvote.result import Fix, Repair
from fixvote.source.patch import Change, unified_diff
from fixvote.support.text import counted

_RUNNERS_UP = 3
_LINES_EACH = 4
_PRECEDENTS = 8
_FILE_NAMES = re.compile(r"^--- .*\n\+\+\+ .*\n(?=@@)", re.MULTILINE)
_ORIGINS = {
    "take back": "your edit taken back",
    "remedies": "a remedy for the error",
    "finish your change": "the rest of your change",
}


def show_repair(repair: Repair, *, with_patch: bool) -> None:
    if repair.status != "error" or repair.samples:
        say()
    _say_all(verdict(repair.to_json()))
    for part in repair.parts:
        say(f"{part.target.path}::{part.target.name}: {_support(part)}".removesuffix(": "))
        say(textwrap.indent(part.message or "(no message)", "    "), "italic")
    if repair.patch and with_patch:
        say()
        print_patch(repair._changes, repair._root)
    _siblings(repair)
    _others(repair)
    if repair.patch and (repair.samples or repair.explored):  # otherwise nothing came of the precedents
        _precedents(repair)
    if repair.samples:
        say("\n" + _usage(repair), "dim")


def show_judgement(repair: Repair) -> None:
    """The verdict on a diff that the user brought."""
    say()
    _say_all(judgement(result := repair.to_json()))
    if can_be_accepted(result):
        # Without a terminal the reader may be a coding agent, which must not be told to approve its own work.
        if sys.stderr.isatty():
            say("\nIf you mean these changes, run: fixvote accept", "bold")
        else:
            say("\nOnly the user can approve these changes. On a terminal, this check says how.")


def print_patch(changes: Sequence[Change], root: Path) -> None:
    print_exactly(unified_diff(changes, root).decode(errors="surrogateescape"), is_diff=True)


def code_diff(before: str, after: str) -> str:
    """The hunks between two versions of a function, for reading."""
    lines = list(difflib.unified_diff(before.split("\n"), after.split("\n"), n=2, lineterm=""))
    return "\n".join(lines[2:]) + "\n"


def _headline(message: str) -> str:
    return textwrap.shorten(message.strip().split("\n")[0], 80, placeholder=" ...")


def _say_all(lines: Iterable[Line]) -> None:
    for text, style in lines:
        say(text, style)


def _siblings(repair: Repair) -> None:
    for included, heading in ((True, "The patch makes the same edit in"), (False, "The same edit also fits")):
        siblings = [sibling for sibling in repair.siblings if sibling.included == included]
        if siblings:
            say(f"\n{heading} {counted(len(siblings), 'sibling')}", "bold")
        for sibling in siblings:
            say(f"  {sibling.path}:{sibling.start_line}  {sibling.name}")


def _others(repair: Repair) -> None:
    """Those that failed are left out. The rest keep the numbers that `apply --candidate` takes."""
    others = [
        (number, fix)
        for number, fix in enumerate(repair.candidates, 1)
        if fix not in repair.parts and fix.tests in ("passed", "not_run")
    ]
    if others:
        say("\nRunners-up", "bold")
    for number, fix in others[:_RUNNERS_UP]:
        target = fix.target
        name = f"{target.path}:{target.start_line}" if target.name.startswith("<line ") else target.name
        where = f" in {name}" if len(repair.targets) > 1 else ""
        alone = "without siblings" * (not fix.siblings and any(part.siblings for part in repair.parts))
        say(f"  {number}. " + ", ".join(filter(None, [_support(fix) + where, alone, _tests(fix)])))
        say_diff(_changed_lines(fix.patch), "     ")
    if len(others) > _RUNNERS_UP:
        say(f"  and {len(others) - _RUNNERS_UP} more; --json lists them all")


def _tests(fix: Fix) -> str:
    if any(doubt.is_gaming for doubt in fix.doubts):
        return "games the test"
    if fix.tests == "not_run":
        return ""
    return f"passed, but is a revert: it {fix.undoes}" if fix.undoes else "passed"


def _precedents(repair: Repair) -> None:
    """A commit may give several, and each suspect has its own."""
    cited = list({past.commit[:10] if past.commit else past.id: past for past in repair.precedents}.items())
    if cited:
        say("\nPrecedents", "bold")
    for name, past in cited[:_PRECEDENTS]:
        say(f"  {name}  {_headline(past.message)}{' (model-written)' if past.message_by else ''}")
    if len(cited) > _PRECEDENTS:
        say(f"  and {len(cited) - _PRECEDENTS} more; --json lists them all")


def _changed_lines(patch: str) -> str:
    lines = [line for line in _FILE_NAMES.sub("", patch).split("\n") if line.startswith(("+", "-"))]
    code = textwrap.dedent("\n".join(line[1:] for line in lines)).split("\n")
    shown = [f"{line[0]} {text}"[:110] for line, text in zip(lines, code, strict=False)]
    return "\n".join(shown[:_LINES_EACH] + ["..."] * (len(shown) > _LINES_EACH))


def _support(fix: Fix) -> str:
    parts = [f"{fix.votes} of {counted(fix.samples, 'vote')}"] if fix.votes else []
    if fix.explored and not fix.votes:
        parts.append("no votes, found by further drawing")
    if fix.replayed_from:
        sources = [name[:10] if len(name) in (40, 64) else name for name in fix.replayed_from[:3]]
        parts.append(f"replayed from {', '.join(sources)}")
    if fix.template:
        parts.append(f"from a template ({fix.template})")
    if fix.proposer and not parts:
        parts.append(_ORIGINS.get(fix.proposer, f"from {fix.proposer}"))
    if fix.siblings:
        parts.append(f"with {counted(len(fix.siblings), 'sibling')}")
    return ", ".join(parts)


def _usage(repair: Repair) -> str:
    usage = repair.usage
    drawn = counted(repair.samples, "sample")
    if repair.rejected:
        drawn += f" ({rejections(repair.rejected)})"
    if repair.explored:
        drawn += f" and {counted(repair.explored, 'further draw')}"
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    cost = f", cost {repair.cost:.4f}" if repair.cost is not None else ""
    return (
        f"{drawn} from {repair.model}\n"
        f"{usage.prompt_tokens:,} tokens read{cached}, {usage.completion_tokens:,} written{cost}, "
        f"{repair.seconds:.1f} s"
    )
