"""Errors whose message is one line for the user, naming the cause."""

from typing import Literal


class FixvoteError(Exception):
    """The base of every error that fixvote raises on purpose."""


class BadInput(FixvoteError):
    """The call, a file or a setting is wrong (exit status 2)."""

    reason: Literal["bad_input", "needs_access", "no_sandbox"] = "bad_input"


class ModelFailed(FixvoteError):
    """The model or its service cannot answer (exit status 3)."""


class PromptTooLong(ModelFailed):
    """The prompt and its reply exceed the model's context; fewer examples may fit."""


class OutOfBudget(FixvoteError):
    """The run's time or tokens are spent. The run ends with what it has."""

    def __init__(self, message: str = "the time limit (--max-time) was reached") -> None:
        super().__init__(message)
