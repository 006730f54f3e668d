"""Replay: the edits of past fixes, applied to a new bug without a model."""

from fixvote.proposals.replay.replayer import Replayer, is_convincing

__all__ = ["Replayer", "is_convincing"]
