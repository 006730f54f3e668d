"""Which definitions a briefing shows, in order of worth, and in what form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from fixvote.source.briefing import Briefing
from fixvote.source.definitions import Class
from fixvote.source.functions import parse_file
from fixvote.source.imports import file_imports
from fixvote.source.targets import Target
from fixvote.source.tokens import docstrings, lex, without_tokens

_LEADING = 3
_LIKELY = 10
_SHORT_DOCSTRING = 4  # lines
_SHORT_CLASS = 25  # lines
_OUTLINE_COLUMNS = 100
_MOST_OUTLINED = 60
_MOST_COMPANIONS = 5
_CONSTRUCTORS = ("__init__", "__post_init__", "constructor", "initialize", "__construct")


@dataclass(frozen=True)
class Excerpt:
    heading: str
    text: str
    language: str
    whole: Target | None = None  # the definition, if all of its code is here; only then may a reply change it


def test_excerpts(briefing: Briefing) -> Iterator[Excerpt]:
    """The first failing test, with all that it uses from the tests' files."""
    for test in briefing.tests[:1]:
        yield from (excerpt_of(briefing, target) for target in (test, *briefing.test_helpers(test)))


def suspect_excerpts(briefing: Briefing) -> Iterator[Excerpt]:
    return (excerpt_of(briefing, target) for target in briefing.suspects[:_LEADING])


def other_excerpts(briefing: Briefing) -> Iterator[Excerpt]:
    """What the suspects use, their classes, and the less likely suspects."""
    target, suspects, definitions = briefing.target, briefing.suspects, briefing.definitions
    leading = [target, *suspects[:_LEADING]]
    yield _imports(briefing)
    own = [*briefing.used_by([target]), *(each for one in leading for each in _companions(briefing, one))]
    # Constants rank low, but one that is a suspect at all explains much of what the functions do.
    likely = [*suspects[_LEADING:_LIKELY], *(each for each in suspects if each.function.is_statement)]
    # The two lists take turns, since either may hold the rest of the fix.
    near = [each for pair in zip_longest(likely, own) for each in pair if each]
    for each in (*near, *filter(None, [definitions.holder(target)]), *briefing.tests[1:]):
        yield excerpt_of(briefing, each)
    yield _file_outline(briefing)
    used = briefing.used_by([*leading, *briefing.tests[:1], *own])
    yield from (excerpt_of(briefing, each) for each in (*suspects[_LIKELY:], *used))


def _companions(briefing: Briefing, target: Target) -> list[Target]:
    """Its overloads and its class's constructor, which a fix often has to change with it."""
    function, definitions = target.function, briefing.definitions
    names = (function.bare_name, function.owner.rpartition(".")[2], *_CONSTRUCTORS)
    peers = [
        t for t in definitions.in_file(definitions.path_of(target)) if t.function.owner == function.owner
    ]
    return [peer for peer in peers if peer.function.bare_name in names][:_MOST_COMPANIONS]


def excerpt_of(briefing: Briefing, target: Target) -> Excerpt:
    """A long class is shown as an outline. A long docstring is left out, and a reply need not repeat it."""
    function, language = target.function, target.file.language
    heading, code = briefing.definitions.spell(target), function.code
    if isinstance(function, Class):
        code = _without_long_docstrings(code, language)
        if code.count("\n") >= _SHORT_CLASS:
            members = briefing.definitions.members(target)[:_MOST_OUTLINED]
            lines = [_first_line(target), *(f"    {_first_line(member)}" for member in members)]
            return Excerpt(f"{heading} (outline)", "\n".join(dict.fromkeys(lines)), language)
    elif not briefing.definitions.is_test(target):
        code = _without_long_docstrings(code, language)
    return Excerpt(heading, code, language, target)


def _imports(briefing: Briefing) -> Excerpt:
    file = briefing.target.file
    found = file_imports(parse_file(file), briefing.target.function.start)
    text = "\n".join(" ".join(file.text[item.start : item.end].split()) for item, _ in found)
    return Excerpt(f"{briefing.definitions.path_of(briefing.target)} (imports)", text, file.language)


def _file_outline(briefing: Briefing) -> Excerpt:
    path = briefing.definitions.path_of(briefing.target)
    top = [target for target in briefing.definitions.in_file(path) if not target.function.owner]
    start = briefing.target.function.start
    nearest = set(sorted(top, key=lambda target: abs(target.function.start - start))[:_MOST_OUTLINED])
    lines = dict.fromkeys(_first_line(target) for target in top if target in nearest)
    return Excerpt(
        f"{path} (outline)", "\n".join(lines) if len(top) > 1 else "", briefing.target.file.language
    )


def _first_line(target: Target) -> str:
    """The line that names a definition, with "..." for the rest."""
    lines, name = target.function.code.split("\n"), re.escape(target.function.bare_name)
    line = next((line for line in lines if re.match(rf"(?!@).*?(?<!\w){name}(?!\w)", line)), lines[0])
    return line[:_OUTLINE_COLUMNS] + " ..." * (len(lines) > 1 or len(line) > _OUTLINE_COLUMNS)


def _without_long_docstrings(code: str, language: str) -> str:
    found = docstrings(code, lex(code, language), language)
    return without_tokens(code, [token for token in found if token.text.count("\n") >= _SHORT_DOCSTRING])
