"""The one table of languages."""

import importlib
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath

import tree_sitter

from fixvote.errors import BadInput


@dataclass(frozen=True)
class Language:
    name: str
    extensions: tuple[str, ...]
    grammar: str  # "module:function"
    functions: frozenset[str]
    scopes: frozenset[str]
    wrappers: frozenset[str] = frozenset()  # parents that belong to the function, such as decorators


LANGUAGES = {
    language.name: language
    for language in (
        Language(
            "python",
            (".py",),
            "tree_sitter_python:language",
            frozenset({"function_definition"}),
            frozenset({"class_definition"}),
            frozenset({"decorated_definition"}),
        ),
        Language(
            "java",
            (".java",),
            "tree_sitter_java:language",
            frozenset({"method_declaration", "constructor_declaration"}),
            frozenset({"class_declaration", "interface_declaration", "enum_declaration"}),
        ),
    )
}


def language_named(name: str) -> Language:
    if name not in LANGUAGES:
        raise BadInput(f"unsupported language {name!r}; supported: {', '.join(LANGUAGES)}")
    return LANGUAGES[name]


def language_of(path: str | PurePath) -> str | None:
    """The name of the language that a file is written in, by its extension."""
    suffix = PurePath(path).suffix.lower()
    return next((language.name for language in LANGUAGES.values() if suffix in language.extensions), None)


@cache
def grammar(language: str) -> tree_sitter.Language:
    module, function = language_named(language).grammar.split(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())
