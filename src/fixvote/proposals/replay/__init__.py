"""Replay: the edits of past fixes, applied to a new bug without a model."""

from fixvote.proposals.replay.carrying import Carrier
from fixvote.proposals.replay.replayer import MOST_REPLAYS, Replayer, is_convincing

__all__ = ["MOST_REPLAYS", "Carrier", "Replayer", "is_convincing"]
