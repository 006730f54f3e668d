"""How likely it is, by the text alone, that the author meant one expression and wrote another."""

import re
from collections import Counter

from fixvote.proposals.templates.scene import similarity
from fixvote.source.bug import Bug

# The score is the sum of these, in nats.
_ALIKE = 3.0  # the last names of the two
_KEEPS = 1.0  # all of the present expression
_IN_FILE, _MEMBER_IN_FILE = 1.5, 1.0
_IN_TEST = 1.0  # its new name stands in the failing test, or in the failure
_LOCAL = 1.0
_UNREAD = 2.0  # its new name is set, and nothing reads it
_WORD_ADDED, _WORD_LOST, _OPERATOR = -1.0, -0.7, -1.0
_WORD = re.compile(r"\w+")
_SHORTEST_TELLING = 5  # a shorter name stands in a test by chance


class Naturalness:
    def __init__(self, bug: Bug, file_text: str) -> None:
        self._in_function, self._in_file = Counter(_WORD.findall(bug.code)), Counter(_WORD.findall(file_text))
        self._in_test = set(_WORD.findall(f"{bug.test} {bug.failure}"))
        self._phrases = set(re.findall(r"(?<![\w.])(?=(\w+(?:\.\w+)+(?:\(\))?|\w+\([\w.]+\)))", file_text))
        self._members = set(re.findall(r"\.(\w+)", file_text))

    def of(self, new: str, old: str, local_names: set[str]) -> float:
        old_words, new_words = _WORD.findall(old), _WORD.findall(new)
        added = [word for word in new_words if word not in old_words]
        lost = [word for word in old_words if word not in new_words]
        name = added[-1] if added else ""
        is_member, keeps = f".{name}" in new, old in new and not lost
        uses = self._in_function if name in local_names and not is_member else self._in_file
        return (
            (_KEEPS if keeps else _ALIKE * similarity("".join(old_words[-1:]), new_words[-1]))
            + _IN_FILE * (new in self._phrases)
            + _MEMBER_IN_FILE * (is_member and name in self._members)
            + _IN_TEST * (len(name) >= _SHORTEST_TELLING and name in self._in_test)
            + _LOCAL * (new in local_names)
            + _UNREAD * (uses[name] == 1 and (not is_member or new == f"self.{name}") and "(" not in new)
            + _WORD_ADDED * len(added)
            + _WORD_LOST * len(lost)
            + _OPERATOR * (" " in new.replace(old, ""))
        )
