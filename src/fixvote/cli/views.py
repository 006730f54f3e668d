"""How a repair reads on the terminal."""

import difflib
import textwrap
from collections.abc import Sequence
from pathlib import Path

from fixvote.cli.terminal import counted, print_exactly, rejections, say, say_diff
from fixvote.result import Evidence, Fix, Repair
from fixvote.source.patch import Change, unified_diff
from fixvote.support.text import some_of

_RUNNERS_UP = 3
_LINES_EACH = 4
_PRECEDENTS = 8
_TESTS_NAMED = 3
_TESTS = {"passed": "passed", "failed": "failed", "timeout": "timed out", "not_run": ""}


def show_repair(repair: Repair, *, with_patch: bool) -> None:
    if repair.status == "error" and not repair.samples:
        _verdict(repair)
        return
    say()
    _verdict(repair)
    for part in repair.parts:
        say(f"{part.target.path}::{part.target.name}: {_support(part)}".removesuffix(": "))
        say(textwrap.indent(part.message or "(no message)", "    "), "italic")
    if repair.patch and with_patch:
        say()
        print_patch(repair._changes, repair._root)
    _siblings(repair)
    _others(repair)
    if repair.samples or repair.explored:  # otherwise no reply came of the precedents
        _precedents(repair)
    if repair.samples:
        say("\n" + _usage(repair), "dim")


def show_judgement(repair: Repair) -> None:
    """The verdict on a diff that the user brought."""
    say()
    if repair.reason in (None, "partial"):
        _verdict(repair)
        return
    say(f"Not verified: {repair.detail}.", "bold red")
    if repair.evidence:
        show_reservations(repair.evidence)


def print_patch(changes: Sequence[Change], root: Path) -> None:
    print_exactly(unified_diff(changes, root).decode(errors="surrogateescape"), is_diff=True)


def code_diff(before: str, after: str) -> str:
    """The hunks between two versions of a function, for reading."""
    lines = list(difflib.unified_diff(before.split("\n"), after.split("\n"), n=2, lineterm=""))
    return "\n".join(lines[2:]) + "\n"


def headline(message: str) -> str:
    return textwrap.shorten(message.strip().split("\n")[0], 80, placeholder=" ...")


def _verdict(repair: Repair) -> None:
    if repair.status == "verified":
        assert repair.evidence
        _verified(repair.passed, repair.evidence)
    elif repair.reason == "revert":
        say(f"Not a fix: {repair.detail}.", "bold yellow")
    elif repair.reason == "coverage":
        say(f"Unverified: {repair.detail}.", "bold yellow")
    elif repair.reason == "suspicious":
        say("Suspicious: this patch passes only by gaming the test, and no honest one was found.", "bold red")
    elif repair.status == "unverified" and repair.evidence and repair.evidence.still_failing:
        mended, left = repair.evidence.mended, repair.evidence.still_failing
        share = f"{len(mended)} of {len(mended) + len(left)} failing tests"
        effect = repair.detail if repair.reason == "partial" else f"the patch mends {share}, and breaks none"
        say(f"Partial: {effect}.", "bold yellow")
        say(f"Still failing: {some_of(left, _TESTS_NAMED)}", "yellow")
    elif repair.status == "unverified":
        ran = any(fix.tests != "not_run" for fix in repair.candidates)
        say(f"Unverified: {'no pass was confirmed' if ran else 'no test ran'}.", "bold yellow")
    elif repair.status == "error":
        say(f"fixvote: {repair.detail}")
    else:
        say(f"No fix: {repair.detail}.", "bold red")
        if repair.reason == "budget" and "--max-time" in (repair.detail or ""):
            say("Raise --max-time, name the function, or give --test a command that runs fewer tests.")
    if repair.evidence:
        show_reservations(repair.evidence)
    if (
        repair.patch
        and repair.detail
        and repair.reason not in ("partial", "suspicious", "revert", "coverage")
    ):
        say(
            f"{'Incomplete' if repair.reason == 'no_candidate' else 'Stopped early'}: {repair.detail}.",
            "yellow",
        )
    if repair.scattered:
        say("The votes are scattered, so this patch is little more than a guess.", "yellow")


def _verified(passed: Sequence[str], evidence: Evidence) -> None:
    test, *check = passed
    mended = f"mends {some_of(evidence.mended, _TESTS_NAMED)}; " if evidence.mended else ""
    say(f"Verified: {mended}`{test}` passed twice.", "bold green")
    if evidence.repeats:
        say(
            f"The failing tests agreed in {evidence.repeats} more runs, in turn with the patch and without.",
            "green",
        )
    others = (
        f"{counted(evidence.guarded, 'other test')} still {'passes' if evidence.guarded == 1 else 'pass'}"
    )
    wider = [others] * bool(evidence.guarded) + [f"`{command}` passes" for command in check]
    say(f"{', and '.join(wider) or 'No other test is known to have run'}.", "green" if wider else "yellow")


def show_reservations(evidence: Evidence) -> None:
    for doubt in evidence.doubts:
        say(f"Doubt: {doubt.path}:{doubt.line}: {doubt.detail}.", "yellow")
    for sentence in evidence.not_shown:
        say(f"Not shown: {sentence}.", "yellow")
    if evidence.rivals:
        hold = "holds" if evidence.rivals == 1 else "hold"
        apart = evidence.difference
        where = f": {apart.call} gives {apart.result} here, and {apart.rival_result} there" if apart else ""
        say(f"{counted(evidence.rivals, 'different patch')} also {hold} up{where}.", "yellow")


def _siblings(repair: Repair) -> None:
    for included, heading in ((True, "The patch makes the same edit in"), (False, "The same edit also fits")):
        siblings = [sibling for sibling in repair.siblings if sibling.included == included]
        if siblings:
            say(f"\n{heading} {counted(len(siblings), 'sibling')}", "bold")
        for sibling in siblings:
            say(f"  {sibling.path}:{sibling.start_line}  {sibling.name}")


def _others(repair: Repair) -> None:
    others = [(number, fix) for number, fix in enumerate(repair.candidates, 1) if fix not in repair.parts]
    if others:
        say("\nRunners-up" if repair.patch else "\nTried", "bold")
    for number, fix in others[:_RUNNERS_UP]:
        where = f" in {fix.target.name}" if len(repair.targets) > 1 else ""
        alone = "without siblings" * (not fix.siblings and any(part.siblings for part in repair.parts))
        say(f"  {number}. " + ", ".join(filter(None, [_support(fix) + where, alone, _tests(fix)])))
        say_diff(_changed_lines(fix.patch), "     ")
    if len(others) > _RUNNERS_UP:
        say(f"  and {len(others) - _RUNNERS_UP} more; --json lists them all")


def _tests(fix: Fix) -> str:
    return "games the test" if any(doubt.is_gaming for doubt in fix.doubts) else _TESTS[fix.tests]


def _precedents(repair: Repair) -> None:
    """A commit may give several, and each suspect has its own."""
    cited = list({past.commit[:10] if past.commit else past.id: past for past in repair.precedents}.items())
    if cited:
        say("\nPrecedents", "bold")
    for name, past in cited[:_PRECEDENTS]:
        say(f"  {name}  {headline(past.message)}{' (model-written)' if past.message_by else ''}")
    if len(cited) > _PRECEDENTS:
        say(f"  and {len(cited) - _PRECEDENTS} more; --json lists them all")


def _changed_lines(patch: str) -> str:
    lines = [line for line in patch[patch.find("\n@@") :].split("\n") if line.startswith(("+", "-"))]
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
