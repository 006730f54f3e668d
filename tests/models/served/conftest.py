import os
from contextlib import ExitStack

import pytest

from fixvote.support.secrets import is_service_key
from tests.support.services import FakeService


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in filter(is_service_key, list(os.environ)):
        monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Starts loopback services, and stops them after the test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(FakeService(*args, **options))
