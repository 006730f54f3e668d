"""What the failure's text and the failing test say about the fix."""

import re
from itertools import chain

from fixvote.source.bug import Bug
from fixvote.source.tokens import lex

_MOST_CHARACTERS = 8000
_MOST_EACH = 12
_QUOTE = r"""['"`‘’]"""  # noqa: RUF001
_SUGGESTION = re.compile(rf"(?i)(?:did you mean|a similar name[^:\n]*|maybe)[:?]?\s+{_QUOTE}?([\w$]+)")
_MISSING = re.compile(
    rf"(?:name|attribute|variable|value|function|method(?: named)?|field|member(?: named)?|[Pp]roperty"
    rf"|argument|identifier|KeyError:) {_QUOTE}([\w$]+){_QUOTE}|([\w$]+) is not (?:defined|a function)"
    r"|(?:undefined:|symbol: +\w+) (\w+)"
)
# Runners also print the source around a failure, which would make every word of the function a clue.
_REPORT_LINE = re.compile(
    r"(?i)E |\s*[-+] |.*(?:error|exception|assertion|expected|actual|left:|right:|got|want)"
)
_QUOTED = r"""'((?:[^'\\\n]|\\.){0,200})'|"((?:[^"\\\n]|\\.){0,200})\""""
_STRING = rf"(?<!\w)(?:{_QUOTED})"
_NUMBER = re.compile(r"(?<![\w.:/])(?<!line )\d{1,12}(?:\.\d{1,6})?(?![\w.:])")
_ERROR = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b|\bStopIteration\b")
_NOT_RAISED = re.compile(
    r"DID NOT RAISE (?:<class ')?([\w.]+)|(\w+) not raised|Expected ([\w.]+) to be thrown"
)
_MATCHED = re.compile(rf"(?:match=r?|assertRaisesRegex\(\s*[\w.]+,\s*r?|toThrow\w*\()(?:{_QUOTED})")
_TYPE = re.compile(
    r"'(\w+)' object|(?:not|type:?|got) '?([a-z]+|[A-Z]\w+)'?$|'(\w+)' and '(\w+)'", re.MULTILINE
)


class Clues:
    def __init__(self, bug: Bug) -> None:
        lines = (line[:500] for line in bug.failure.split("\n"))
        self.report = "\n".join(filter(_REPORT_LINE.match, lines))[-_MOST_CHARACTERS:]
        test = lex(bug.test[:_MOST_CHARACTERS], bug.language, comments=False)
        self.test_words = {word for token in test for word in re.findall(r"\w+", token.text)}
        self.test_calls = set(re.findall(r"(\w+)\(", bug.test[:_MOST_CHARACTERS]))
        self.suggested = _first(_SUGGESTION.findall(bug.failure[-_MOST_CHARACTERS:]))
        self.missing = {"".join(groups) for groups in _MISSING.findall(bug.failure[-_MOST_CHARACTERS:])}
        self.reported_errors = _first([e for e in _ERROR.findall(self.report) if not e.startswith("Assert")])
        self.test_errors = _first([token.text for token in test if _ERROR.fullmatch(token.text)])
        self.reported_numbers = _first(_NUMBER.findall(self.report))
        self.test_numbers = _first([token.text for token in test if token.kind == "number"])
        # The strings of one line, or of two lines in a row, are often what was expected and what was found.
        found = ["".join(groups) for groups in re.findall(_STRING, self.report)]
        found += re.findall(r"<([^<>\n]{1,200})> but was:", self.report)
        found += re.findall(r"but was: ?<([^<>\n]{1,200})>", self.report)
        self.reported_strings = _first(found)
        quoted = (re.findall(_STRING, token.text) for token in test if token.kind == "string")
        self.test_strings = _first(["".join(groups) for groups in chain.from_iterable(quoted)])
        strings = " ".join([*self.reported_strings, *self.test_strings])
        self.marks = _first(re.findall(r"\\[nrt]|[^\w\s'\"]", strings))  # as a string spells them
        self.string_words = _first(re.findall(r"(?<![\\\w])[A-Za-z]\w{0,20}", strings))
        self.reported_types = _first([name for names in _TYPE.findall(self.report) for name in names if name])
        unraised = ("".join(groups).rpartition(".")[2] for groups in _NOT_RAISED.findall(bug.failure))
        self.unraised = next(unraised, "")  # the error that the test waited for in vain
        self.expected_error = self.unraised or next(iter(self.test_errors), "")
        message = "".join(next(iter(_MATCHED.findall(bug.test)), ()))
        self.expected_message = re.sub(r"\\(\W)|^\^|\$$|\.[*+]", r"\1", message).replace('"', '\\"')

    def mention(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.report))


def _first(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))[:_MOST_EACH]
