"""Adding the import that an unknown name lacks."""

import re
from collections.abc import Iterator

from fixvote.proposals.remedies.remedy import Remedy, Site, is_related, uses_of
from fixvote.source.edits import Edit, edits_between, lines_of, replacing
from fixvote.source.files import SourceFile, newline_of
from fixvote.source.functions import parse_file
from fixvote.source.imports import file_imports, insertions
from fixvote.source.languages import language_named

_MOST_IMPORTS = 4


def added_imports(site: Site, *, only_lost: bool) -> Iterator[Remedy]:
    """`only_lost` asks for the import that the file had in its last working version."""
    if site.error.kind != "name":
        return
    if old := site.earlier.get(site.error.path) if only_lost else None:
        for statement in _imports_of(site.error.name, old):
            yield from _restored(site, old)
            yield with_import(site, statement)
    elif not only_lost:
        for statement in list(dict.fromkeys(_statements(site)))[:_MOST_IMPORTS]:
            yield with_import(site, statement)


def with_import(site: Site, statement: str) -> Remedy:
    file = site.file
    places = insertions(parse_file(file), [statement], (), len(file.text))
    edits = [Edit(file, place, place, text.replace("\n", newline_of(file.text))) for place, text in places]
    if edits and (joined := _joined(file, statement)):
        edits = [joined]
    return Remedy(f"Add the missing import of {site.error.name}", tuple(edits))


def _joined(file: SourceFile, statement: str) -> Edit | None:
    """Linters refuse a second import from the same module."""
    if join := language_named(file.language).join_import:
        for item, _ in file_imports(parse_file(file), len(file.text)):
            if not item.conditional and (text := join(file.text[item.start : item.end], statement)):
                return replacing(file, item.start, item.end, text)
    return None


def _restored(site: Site, old: SourceFile) -> Iterator[Remedy]:
    """The import exactly where it was, if the user only deleted there."""
    for edit in edits_between(site.file, old.text):
        line = len(site.file.text[: edit.start].rpartition("\n")[2])
        written = (
            site.file.text[edit.start - line : edit.start] + edit.text + site.file.text[edit.end :][:200]
        )
        is_import = (
            re.match(r"\s*(?:import|from|use|using)\b", written) and len(lines_of(edit.text.strip())) == 1
        )
        if edit.start == edit.end and is_import and site.error.name in re.findall(r"\w+", edit.text):
            yield Remedy(f"Put back the import of {site.error.name}", (edit,))


def _statements(site: Site) -> Iterator[str]:
    """As the project's other files import the name, then from where it is defined, then from the library."""
    file, name = site.file, site.error.name
    others = [f for f in site.project.mentioning(name) if f.path != file.path and is_related(file, f)]
    # A relative import means something else in another folder.
    yield from (
        statement
        for other in others
        for statement in _imports_of(name, other)
        if other.path.parent == file.path.parent or not re.search(r"from ['\"]?\.|super::|self::", statement)
    )
    language = language_named(file.language)
    if language.import_from:
        homes = (other for other in others if site.project.may_change(other, 0, 0))
        yield from filter(None, (language.import_from(name, home, file) for home in homes))
    if language.library_imports:
        yield from language.library_imports(name, any(after == "." for *_, after in uses_of(name, file)))


def _imports_of(name: str, file: SourceFile) -> list[str]:
    statements = file_imports(parse_file(file), len(file.text))
    texts = (one.text for _, parts in statements for one in parts if one.name == name)
    # A package writes `import x as x` to export the name again.
    return [text.replace(f"{name} as {name}", name) for text in texts]
