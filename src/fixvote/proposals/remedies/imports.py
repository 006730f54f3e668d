"""Adding the import that an unknown name lacks."""

import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import itertools
import math
import os
import pathlib
import re
import sys
import typing
from collections import abc
from collections.abc import Iterator
from itertools import islice

from fixvote.proposals.remedies.remedy import Remedy, Site, is_related, uses_of
from fixvote.source.edits import Edit
from fixvote.source.files import SourceFile
from fixvote.source.functions import parse_file
from fixvote.source.imports import file_imports, insertions
from fixvote.source.snapshot import edits_between, lines_of, newline_of

_PYTHON_MODULES = (
    abc,
    collections,
    typing,
    dataclasses,
    pathlib,
    functools,
    itertools,
    datetime,
    decimal,
    enum,
    math,
)
_JAVA = {
    "java.util": "List ArrayList Map HashMap Set HashSet Arrays Collections Objects Optional Comparator "
    "Collection Iterator Deque ArrayDeque Queue LinkedList LinkedHashMap TreeMap TreeSet Locale",
    "java.util.stream": "Collectors Stream IntStream",
    "java.math": "BigDecimal BigInteger RoundingMode",
    "java.io": "IOException File InputStream OutputStream",
}
_GO = (
    "fmt strings strconv errors math sort slices maps os io time bytes bufio context sync regexp unicode "
    "encoding/json net/http path/filepath unicode/utf8"
)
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
        for statement in islice(_statements(site), _MOST_IMPORTS):
            yield with_import(site, statement)


def with_import(site: Site, statement: str) -> Remedy:
    file = site.file
    places = insertions(parse_file(file), [statement], (), len(file.text))
    edits = (Edit(file, place, place, text.replace("\n", newline_of(file))) for place, text in places)
    return Remedy(f"Add the missing import of {site.error.name}", tuple(edits))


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
    known = (
        statement
        for other in others
        for statement in _imports_of(name, other)
        if other.path.parent == file.path.parent or not re.search(r"from ['\"]?\.|super::|self::", statement)
    )
    defined = (statement for other in others if (statement := _from_definition(site, other)))
    seen = set()
    for statement in itertools.chain(known, defined, _from_library(site)):
        if statement not in seen:
            seen.add(statement)
            yield statement


def _imports_of(name: str, file: SourceFile) -> list[str]:
    statements = file_imports(parse_file(file), len(file.text))
    texts = (one.text for _, parts in statements for one in parts if one.name == name)
    # A package writes `import x as x` to export the name again.
    return [text.replace(f"{name} as {name}", name) for text in texts]


def _from_definition(site: Site, other: SourceFile) -> str | None:
    file, name = site.file, site.error.name
    if not site.project.may_change(other, 0, 0):
        return None
    if file.language == "python" and re.search(rf"(?m)^(?:(?:async )?def |class )?{name} *[(:=]", other.text):
        packages = list(itertools.takewhile(lambda up: (up / "__init__.py").exists(), other.path.parents))
        parts = [*(package.name for package in reversed(packages)), other.path.stem]
        return f"from {'.'.join(parts).removesuffix('.__init__')} import {name}"
    if re.search(rf"(?m)^export (?:async )?\w+ {re.escape(name)}\b", other.text):
        path = os.path.relpath(other.path.with_suffix(""), file.path.parent)
        suffix = (
            other.path.suffix
            if file.language == "javascript"
            else ".js" * (".js'" in file.text or '.js"' in file.text)
        )
        return f'import {{ {name} }} from "{"" if path.startswith("..") else "./"}{path}{suffix}";'
    package = re.search(r"(?m)^package ([\w.]+);", other.text)
    return f"import {package[1]}.{name};" if package and other.path.stem == name else None


def _from_library(site: Site) -> Iterator[str]:
    name, language = site.error.name, site.file.language
    if language == "python":
        if name in sys.stdlib_module_names and any(after == "." for *_, after in uses_of(name, site.file)):
            yield f"import {name}"
        for module in _PYTHON_MODULES:
            if name in getattr(module, "__all__", dir(module)):
                yield f"from {module.__name__} import {name}"
    elif language == "java":
        yield from (f"import {package}.{name};" for package, names in _JAVA.items() if name in names.split())
    elif language == "go":
        yield from (f'import "{path}"' for path in _GO.split() if path.rpartition("/")[2] == name)
