"""The coding agents that have a hook for the end of a turn: their settings, events and answers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.support.secrets import mask_secrets
from fixvote.support.text import escape_unprintable


@dataclass(frozen=True, kw_only=True)
class Agent:
    title: str
    file: str  # from the project's root; the project has its folder if the agent is used there
    start: str  # the name of the event that begins a turn
    stop: str
    usual_timeout: int  # in seconds, for a hook that names none
    is_grouped: bool = True  # an event has a list of groups of hooks; otherwise the file has a version
    command_key: str = "command"
    timeout_key: str = "timeout"
    ticks: int = 1  # of its timeouts, in a second
    reads_others: bool = False  # it also runs the hooks in Claude Code's file
    next_step: str = ""  # without which it does not run a new hook


AGENTS = {
    "claude": Agent(
        title="Claude Code",
        file=".claude/settings.json",
        start="UserPromptSubmit",
        stop="Stop",
        usual_timeout=600,
    ),
    "codex": Agent(
        title="Codex",
        file=".codex/hooks.json",
        start="UserPromptSubmit",
        stop="Stop",
        usual_timeout=600,
        next_step="It runs them once you have trusted them in /hooks.",
    ),
    "gemini": Agent(
        title="Gemini CLI",
        file=".gemini/settings.json",
        start="BeforeAgent",
        stop="AfterAgent",
        usual_timeout=60,
        ticks=1000,
        next_step="It runs them only in a folder that you have trusted.",
    ),
    "cursor": Agent(
        title="Cursor",
        file=".cursor/hooks.json",
        start="beforeSubmitPrompt",
        stop="stop",
        usual_timeout=30,  # its manual gives none, so this is the least of the others
        is_grouped=False,
        reads_others=True,
    ),
    "copilot": Agent(
        title="Copilot CLI",
        file=".github/hooks/fixvote.json",
        start="userPromptSubmitted",
        stop="agentStop",
        usual_timeout=30,
        is_grouped=False,
        command_key="bash",
        timeout_key="timeoutSec",
        reads_others=True,
    ),
}
# A background shell may be a server that never ends, and a teammate is listed even while it is idle.
_TASKS_THAT_EDIT = ("subagent", "workflow")


@dataclass(frozen=True)
class Answer:
    block: str = ""  # for the agent, which must go on
    notice: str = ""  # for the user alone

    @staticmethod
    def failure(cause: str) -> "Answer":
        return Answer(notice=f"fixvote could not check this turn: {escape_unprintable(mask_secrets(cause))}")


@dataclass(frozen=True)
class Event:
    agent: Agent = AGENTS["claude"]
    session: str = ""
    folders: tuple[Path, ...] = ()  # where the agent works
    prompt: str = ""
    is_done: bool = True  # false if the agent was interrupted, or waits for others that edit

    @staticmethod
    def read(data: bytes) -> "Event":
        """No input is an event in the current folder, so that the hooks can be tried by hand."""
        try:
            fields = json.loads(data.strip() or b"{}")
            tasks = fields.get("background_tasks") or ()
            return Event(
                _sender(fields),
                str(
                    fields.get("conversation_id") or fields.get("session_id") or fields.get("sessionId") or ""
                ),
                tuple(map(Path, fields.get("workspace_roots") or [fields.get("cwd") or Path.cwd()])),
                str(fields.get("prompt", "")),
                fields.get("status", "completed") == "completed"
                and not any(task.get("type") in _TASKS_THAT_EDIT for task in tasks),
            )
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise BadInput(f"standard input is not an agent's event as a JSON object: {error}") from None

    def reply(self, answer: Answer) -> list[dict[str, Any]]:
        """The objects to print. To pass there are none, since Codex refuses any word of approval."""
        if self.agent is AGENTS["cursor"]:  # it has no field for the user
            return [{"followup_message": answer.block}] if answer.block else []
        decision = {"decision": "block", "reason": answer.block} if answer.block else {}
        if self.agent is AGENTS["copilot"]:
            objects = [{"type": "progress", "message": answer.notice} if answer.notice else {}, decision]
        else:
            objects = [decision | ({"systemMessage": answer.notice} if answer.notice else {})]
        return list(filter(None, objects))


def _sender(fields: dict[str, Any]) -> Agent:
    """The event tells, and not the command, since Cursor and Copilot also run Claude Code's hooks."""
    if "conversation_id" in fields:
        return AGENTS["cursor"]
    if fields.get("hook_event_name") in (AGENTS["gemini"].start, AGENTS["gemini"].stop):
        return AGENTS["gemini"]
    if "sessionId" in fields or "stop_reason" in fields:
        return AGENTS["copilot"]
    return AGENTS["codex" if "turn_id" in fields else "claude"]
