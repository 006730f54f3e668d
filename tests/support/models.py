"""Scripted models for tests of the logic around a model."""

from fixvote.models.protocol import Reply
from fixvote.models.usage import Usage
from fixvote.support.progress import Progress


def reply(code, message="Fix it", language="python"):
    return f"{message}\n\n```{language}\n{code}\n```"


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
