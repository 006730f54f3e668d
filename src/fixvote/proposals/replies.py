"""Reading a model's reply as a sample."""

import re

from fixvote.models.protocol import Reply
from fixvote.source.keys import vote_key
from fixvote.source.tokens import parses
from fixvote.values import Bug, Sample


def read_reply(reply: Reply, bug: Bug, *, filters: bool) -> Sample:
    if reply.finish != "stop":
        return Sample(reply.index, "", rejection="refused" if reply.finish == "refused" else "cut_off")
    block = re.search(r"```.*\n([\s\S]*)\n```", reply.text)
    if not block:
        return Sample(reply.index, "", rejection="no_code")
    return read_code(reply.index, block[1], reply.text[: block.start()].strip(), bug, filters=filters)


def read_code(index: int, code: str, message: str, bug: Bug, *, filters: bool) -> Sample:
    if not code.strip():
        return Sample(index, "", message, rejection="no_code")
    if filters and not parses(code, bug.language):
        return Sample(index, code, message, rejection="unparsable")
    if filters and vote_key(code, bug.language, bug.code) == vote_key(bug.code, bug.language, bug.code):
        return Sample(index, code, message, rejection="unchanged")
    return Sample(index, code, message)
