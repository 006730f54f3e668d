"""Scripted models for tests of the logic around a model."""

import re

from fixvote.models.protocol import Reply
from fixvote.models.usage import Usage
from fixvote.support.progress import Progress


def reply(code, message="Fix it", language="python"):
    return f"{message}\n\n```{language}\n{code}\n```"


def asked(request):
    return re.search(r"Fix the bug in this .*:\n```python\n((?s:.*?))\n```", request.messages[-1].content)[1]


def editing(*edits):
    """A script that makes each of these replacements where it fits, and leaves other code unchanged."""

    def script(request, _):
        code = asked(request)
        for old, new in edits:
            code = code.replace(old, new)
        return reply(code)

    return script


class ScriptedModel:
    """Answers sample i with texts[i], round and round, or with script(request, i)."""

    name = "scripted:test"

    def __init__(self, script):
        self.script = script if callable(script) else lambda _, index: script[index % len(script)]
        self.requests = []

    def sample(self, request):
        self.requests.append(request)
        for index in request.indices:
            answer = self.script(request, index)
            yield answer if isinstance(answer, Reply) else Reply(index, answer, "stop", Usage(100, 10))


class Recorder(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)
