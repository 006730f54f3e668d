"""What the two hooks do: note the files as a turn begins, and judge them as it ends."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.integrations.hooks import messages
from fixvote.integrations.hooks.agents import Answer, Event
from fixvote.integrations.hooks.turns import Turn, digest, remembered_turn
from fixvote.integrations.job import Job
from fixvote.settings import Settings
from fixvote.source.arrivals import History, with_arrivals
from fixvote.source.noting import Store, reading
from fixvote.support.git import git

SECONDS_TO_END = 20  # beyond the time limit, for ending a run that overstays it
_SECONDS_TO_REPORT = 5
_SECONDS_FOR_A_MEND, _LEAST_FOR_A_MEND = 20, 3
_MOST_BLOCKS = 3  # in a turn, since each answer of an agent may bring a new finding
# After this long, the changes since an unfinished turn began are more likely the user's than the agent's.
_LONGEST_TURN = 6 * 3600
_OUT_OF_TIME = {"status": "unverified", "reason": "budget"}


def begin_turn(event: Event) -> Answer:
    """A prompt after a block or an interrupt goes on with the old turn, whose work is still unjudged."""
    for root in _projects(event):
        with remembered_turn(root, event.session, SECONDS_TO_END) as (turn, store):
            is_recent = time.time() - turn.began < _LONGEST_TURN
            if not (turn.is_open and is_recent) and messages.OPENING not in event.prompt:
                notes, history = Store(root, store), History.of(root)
                tree = notes.working_tree()
                turn.begin(notes.commit(tree, history.head), tree, asdict(history))
    return Answer()


def end_turn(
    event: Event, caller: str, settings: Settings, flags: Mapping[str, Sequence[str]], seconds: float
) -> Answer:
    """`caller` names the file that holds the hook. `flags` are the user's but --test, for each command."""
    if not event.is_done:
        return Answer()
    called_at, deadline, answers = time.time(), time.monotonic() + seconds, []
    if not (projects := _projects(event)):
        raise BadInput(f"{event.folders[0]} is not in a git repository")
    for root, folder in projects.items():
        with remembered_turn(root, event.session, max(0, deadline - time.monotonic())) as (turn, store):
            content = Store(root, store).working_tree()
            # An agent that reads two files of hooks asks twice at each stop, and has its answer.
            is_echo = called_at < turn.blocked_at or caller != turn.blocked_by
            if is_echo and turn.is_open and turn.blocks and content == turn.judged:
                continue
            answers.append(_judge(turn, content, _Runs(root, folder, store, settings, flags, deadline)))
            turn.is_open = bool(answers[-1].block)
            if turn.is_open:
                turn.blocked_by, turn.blocked_at = caller, time.time()
    return Answer(
        "\n\n".join(each.block for each in answers if each.block),
        "\n".join(each.notice for each in answers if each.notice),
    )


@dataclass(frozen=True)
class _Runs:
    """Each command has a process of its own, so that it can be ended before the agent's time limit."""

    root: Path
    folder: Path  # where the agent is
    store: Path
    settings: Settings
    flags: Mapping[str, Sequence[str]]
    deadline: float

    def verdict(self, since: str) -> dict[str, Any]:
        return self._result("verify", [f"--since={since}"], self.deadline)

    def mend(self, since: str) -> str:
        """A verified patch, if one is quick to find."""
        from fixvote.opening import access_of  # it is slow to import, and most turns need no mend

        # A search runs many wrong candidates, and nobody has asked for this one.
        if access_of(self.settings, self.root).is_granted:
            return ""
        deadline = min(self.deadline, time.monotonic() + _SECONDS_FOR_A_MEND)
        if deadline - time.monotonic() < _LEAST_FOR_A_MEND:
            return ""
        result = self._result("fix", [f"--since={since}", "--model=none"], deadline)
        return str(result["patch"]) if result["status"] == "verified" else ""

    def _result(self, command: str, args: Sequence[str], deadline: float) -> dict[str, Any]:
        """An agent may have moved into any folder, so its own counts only if the root will not do."""
        # Given as a flag, the command would also have to pass the tests that failed before the turn.
        test = self.settings.test
        env = os.environ | reading(self.store) | ({"FIXVOTE_TEST": test} if test else {})
        for cwd in dict.fromkeys([self.root, self.folder]):
            if (seconds := deadline - time.monotonic()) < 1:
                return _OUT_OF_TIME
            with tempfile.TemporaryDirectory() as own:  # the user's last result stays as it is
                words = [*self.flags[command], *args, f"--max-time={seconds}", f"--result-file={own}/result"]
                with Job(command, words, cwd, env) as job:
                    if job.wait(seconds + _SECONDS_TO_REPORT) is None:
                        return _OUT_OF_TIME
                    result = job.result()
            if result["reason"] != "bad_input":
                break
        return result


def _judge(turn: Turn, content: str, runs: _Runs) -> Answer:
    if content == (turn.content or _line(runs.root, "rev-parse", "--verify", "HEAD^{tree}")):
        turn.judged = content
        turn.forget_findings()
        return Answer()
    if content != turn.judged:
        since = "HEAD"
        if turn.since:
            since = with_arrivals(Store(runs.root, runs.store), turn.since, History(**turn.history), content)
        result = runs.verdict(since)
        if cause := messages.why_unchecked(result):
            return Answer.failure(cause)
        findings = set(map(digest, messages.findings(result)))
        new = findings - set(turn.blocked_for) if turn.blocks < _MOST_BLOCKS else set()
        mend = runs.mend(since) if new and (result["evidence"] or {}).get("broken") else ""
        turn.judged, turn.notice = content, messages.for_user(result)
        if new:
            turn.blocked_for += sorted(new)
            turn.blocks += 1
            return Answer(block=messages.for_agent(result, mend))
        if not findings:
            turn.forget_findings()
    notice, turn.notice = turn.notice, ""
    if not turn.since:  # no start will come to end the count
        turn.blocks = 0
    return Answer(notice=notice)


def _projects(event: Event) -> dict[Path, Path]:
    """The root of each work tree that the agent is in, with its folder there."""
    # It may have deleted the folder that it was in.
    folders = [next(filter(Path.is_dir, (each, *each.parents)), each) for each in event.folders]
    roots = ((_line(folder, "rev-parse", "--show-toplevel"), folder) for folder in folders)
    return {Path(root): folder.resolve() for root, folder in roots if root}


def _line(folder: Path, *args: str) -> str:
    return os.fsdecode(git(folder, *args) or b"").removesuffix("\n")
