"""Scripted parts for the search's protocols."""

from fixvote.errors import ModelFailed
from fixvote.runners.verdict import Verdict
from fixvote.search.actions.trying import Try
from fixvote.support.progress import SILENT


class ScriptedTrials:
    """Only the code that holds `wanted` gets the verdict."""

    def __init__(self, wanted="nothing gives this", verdict=Verdict("passed"), trial_seconds=0.01):  # noqa: B008
        self.wanted, self.verdict, self.trial_seconds, self.seen = wanted, verdict, trial_seconds, []

    def sift(self, entries, *, confirm=True):
        return (self.run(entry.changes) for entry in entries)

    def run(self, changes, **_):
        self.seen.append(changes[0].after.decode())
        return self.verdict if self.wanted in self.seen[-1] else Verdict("failed")

    def trying(self, stage):
        stage.trial_seconds = lambda: self.trial_seconds
        return Try(self, lambda _: (), SILENT)


class Fond:
    """A model that likes one text, or with None fails."""

    def __init__(self, liked):
        self.liked, self.asked = liked, 0

    def score(self, messages, texts, draft=""):
        self.asked += 1
        if self.liked is None:
            raise ModelFailed("no room")
        return [100.0 * (self.liked in text) for text in texts]
