"""The sections that a briefing adds to a prompt: which of the project's definitions, and in what form."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from fixvote.proposals.prompt.sections import Priority, Section
from fixvote.source.briefing import Briefing
from fixvote.source.context import CONSTRUCTORS
from fixvote.source.definitions import Class, is_among
from fixvote.source.functions import parse_file
from fixvote.source.imports import file_imports
from fixvote.source.targets import Target
from fixvote.source.tokens import docstrings, without_tokens

_LEADING = 3
_LIKELY = 10
_SHORT_DOCSTRING = 4  # lines
_SHORT_CLASS = 25  # lines
_OUTLINE_COLUMNS = 100
_MOST_OUTLINED = 60
_MOST_COMPANIONS = 5
_MOST_WITH_VALUES = 8
_CONTEXT_SHARE = 2 / 3  # so that one long definition does not crowd out all the others


def briefing_sections(briefing: Briefing, test: str) -> list[Section]:
    """`test` is the failing part of the test."""
    # A script or a callback is no definition, and a huge test does not fit. Then that part is shown.
    tests = [Section(Priority.TEST, "This test fails:", test, briefing.target.file.language)]
    if briefing.tests:
        first = briefing.tests[0]
        whole = replace(_excerpt(briefing, first, Priority.TEST), shorter=tests[0] if test else None)
        tests = [whole, *excerpts(briefing, briefing.test_helpers(first), Priority.TEST)]
    return [
        Section(Priority.ALWAYS, "The failure:", briefing.failure),
        Section(Priority.FEEDBACK, "This partial fix is in place already:", briefing.kept, "diff"),
        *tests,
        Section(Priority.VALUES, "Values in the failing test:", "\n".join(_values(briefing))),
        *excerpts(briefing, briefing.suspects[:_LEADING], Priority.SUSPECT),
        *(replace(section, share=_CONTEXT_SHARE) for section in _context(briefing)),
    ]


def requested_sections(briefing: Briefing, name: str, shown: Sequence[Target]) -> list[Section]:
    """What the model asked to see, or why it is not shown."""
    found = briefing.requested(name)
    unseen = excerpts(briefing, (each for each in found if not is_among(each, shown)), Priority.FEEDBACK)
    why = "is too long to show" if unseen else "is shown above" if found else "is not in the project"
    excuse = Section(Priority.ALWAYS, f"{name} {why}.")
    return [replace(unseen[0], shorter=excuse), *unseen[1:]] if unseen else [excuse]


def excerpts(briefing: Briefing, targets: Iterable[Target], priority: Priority) -> list[Section]:
    sections = (_excerpt(briefing, target, priority) for target in targets)
    # The partial fix has changed the mended code, so the user's version of it would mislead.
    return [each for each in sections if not (each.whole and any(map(each.whole.overlaps, briefing.mended)))]


def _values(briefing: Briefing) -> Iterator[str]:
    ran = briefing.ran()
    wanted = dict.fromkeys([*briefing.tests[:1], briefing.target, *briefing.suspects])
    with_values = [ran[target].values for target in wanted if target in ran and ran[target].values]
    for place, values in enumerate(with_values[:_MOST_WITH_VALUES]):
        # The last call is the likeliest to have failed.
        yield from values if place < _MOST_WITH_VALUES // 2 else values[-1:]


def _context(briefing: Briefing) -> list[Section]:
    """What the suspects use, their classes, and the less likely suspects, in order of worth."""
    target, suspects, definitions = briefing.target, briefing.suspects, briefing.definitions
    leading = [target, *suspects[:_LEADING]]
    own = [*briefing.used_by([target]), *(each for one in leading for each in _companions(briefing, one))]
    # Constants rank low, but one that is a suspect at all explains much of what the functions do.
    likely = [*suspects[_LEADING:_LIKELY], *(each for each in suspects if each.function.is_statement)]
    # The two lists take turns, since either may hold the rest of the fix.
    near = [each for pair in zip_longest(likely, own) for each in pair if each]
    near += [*filter(None, [definitions.holder(target)]), *briefing.tests[1:]]
    far = [*suspects[_LIKELY:], *briefing.used_by([*leading, *briefing.tests[:1], *own])]
    return [
        _imports(briefing),
        *excerpts(briefing, near, Priority.CONTEXT),
        _file_outline(briefing),
        *excerpts(briefing, far, Priority.CONTEXT),
    ]


def _companions(briefing: Briefing, target: Target) -> list[Target]:
    """Its overloads and its class's constructor, which a fix often has to change with it."""
    function, definitions = target.function, briefing.definitions
    names = (function.bare_name, function.owner.rpartition(".")[2], *CONSTRUCTORS)
    peers = [
        t for t in definitions.in_file(definitions.path_of(target)) if t.function.owner == function.owner
    ]
    return [peer for peer in peers if peer.function.bare_name in names][:_MOST_COMPANIONS]


def _excerpt(briefing: Briefing, target: Target, priority: Priority) -> Section:
    """A long class is shown as an outline. A long docstring is left out, and a reply need not repeat it."""
    function, language = target.function, target.file.language
    heading, code = briefing.definitions.spell(target), function.code
    if isinstance(function, Class):
        code = _without_long_docstrings(code, language)
        if code.count("\n") >= _SHORT_CLASS:
            members = briefing.definitions.members(target)[:_MOST_OUTLINED]
            lines = [_first_line(target), *(f"    {_first_line(member)}" for member in members)]
            return Section(priority, f"{heading} (outline)", "\n".join(dict.fromkeys(lines)), language)
    elif not briefing.definitions.is_test(target):
        code = _without_long_docstrings(code, language)
    return Section(priority, heading, code, language, whole=target)


def _imports(briefing: Briefing) -> Section:
    file = briefing.target.file
    found = file_imports(parse_file(file), briefing.target.function.start)
    text = "\n".join(" ".join(file.text[item.start : item.end].split()) for item, _ in found)
    return Section(
        Priority.CONTEXT, f"{briefing.definitions.path_of(briefing.target)} (imports)", text, file.language
    )


def _file_outline(briefing: Briefing) -> Section:
    path = briefing.definitions.path_of(briefing.target)
    top = [target for target in briefing.definitions.in_file(path) if not target.function.owner]
    start = briefing.target.function.start
    nearest = set(sorted(top, key=lambda target: abs(target.function.start - start))[:_MOST_OUTLINED])
    lines = dict.fromkeys(_first_line(target) for target in top if target in nearest)
    text = "\n".join(lines) if len(top) > 1 else ""
    return Section(Priority.CONTEXT, f"{path} (outline)", text, briefing.target.file.language)


def _first_line(target: Target) -> str:
    """The line that names a definition, with "..." for the rest."""
    lines, name = target.function.code.split("\n"), re.escape(target.function.bare_name)
    line = next((line for line in lines if re.match(rf"(?!@).*?(?<!\w){name}(?!\w)", line)), lines[0])
    return line[:_OUTLINE_COLUMNS] + " ..." * (len(lines) > 1 or len(line) > _OUTLINE_COLUMNS)


def _without_long_docstrings(code: str, language: str) -> str:
    found = docstrings(code, language)
    return without_tokens(code, [token for token in found if token.text.count("\n") >= _SHORT_DOCSTRING])
