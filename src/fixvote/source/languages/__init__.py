"""The languages. To add one, write its file in this folder and name it in `_FILES`.

No code outside this folder knows a language's name. Where languages differ, it asks a trait of `Language`.
"""

from importlib import import_module
from pathlib import PurePath

from fixvote.errors import BadInput
from fixvote.source.languages.language import Dialect, Language

__all__ = ["LANGUAGES", "Dialect", "Language", "is_language", "language_named", "language_of"]

_FILES = ("python", "java", "javascript", "typescript", "go", "rust", "c", "cpp", "csharp", "ruby", "php")

_ALL: list[Language] = [import_module(f"{__name__}.{file}").LANGUAGE for file in _FILES]
LANGUAGES = {language.name: language for language in _ALL}
_BY_NAME = {alias: language for language in _ALL for alias in (language.name, *language.aliases.split())}
_BY_EXTENSION = {suffix: language.name for language in _ALL for suffix in language.extensions.split()}


def is_language(name: str) -> bool:
    return name.strip().lower() in _BY_NAME


def language_named(name: str) -> Language:
    language = _BY_NAME.get(name) or _BY_NAME.get(name.strip().lower())
    if language is None:
        raise BadInput(f"unsupported language {name!r}; supported: {', '.join(LANGUAGES)}")
    return language


def language_of(path: str | PurePath) -> str | None:
    """The name of the language that a file is written in, by its extension."""
    _, dot, extension = str(path).rpartition(".")
    return _BY_EXTENSION.get(dot + extension.lower())
