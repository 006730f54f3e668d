import pytest

from fixvote.locating.scope import read_scope
from fixvote.search.candidate import Candidate
from fixvote.search.resources import Resources
from fixvote.search.stages import StageOpener
from fixvote.search.state import State
from fixvote.settings import Settings
from fixvote.support.progress import SILENT
from tests.support.harness import start

__all__ = ["start"]


@pytest.fixture
def opened(repo, start):
    """A search's state once the failure is reproduced, and what opens its further stages."""

    def open_stage(command, files=None, targets=(), **settings):
        scope = read_scope(targets, repo.path, "", with_test=True)
        resources = Resources.open(Settings(model="none", **settings), repo.path, SILENT)
        opener = StageOpener(start(command, files), scope, resources)
        return State([opener.open(Candidate())]), opener

    return open_stage
