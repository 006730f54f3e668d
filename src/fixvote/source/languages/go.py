"""Go."""

import re
from collections.abc import Iterator

from fixvote.source.languages.common import DOUBLE, SINGLE
from fixvote.source.languages.language import Dialect, Language

_IMPORT = r'(?:([\w.]+)[ \t]+)?"([^"]+)"'
_LIBRARY = (
    "fmt strings strconv errors math sort slices maps os io time bytes bufio context sync regexp unicode "
    "encoding/json net/http path/filepath unicode/utf8"
)


def _split_import(statement: str) -> Iterator[tuple[str, str | None]]:
    for one in re.finditer(_IMPORT, statement.removeprefix("import")):
        yield f"import {one[0]}", None if one[1] in ("_", ".") else one[1] or _package(one[2])


def _library_imports(name: str, _: bool) -> Iterator[str]:
    return (f'import "{path}"' for path in _LIBRARY.split() if _package(path) == name)


def _package(path: str) -> str:
    return re.sub(r"[./]v\d+$", "", path).rpartition("/")[2].removeprefix("go-")


LANGUAGE = Language(
    "go",
    ".go",
    ("tree_sitter_go:language",),
    "[(function_declaration) (method_declaration)] @function",
    strings=f"{DOUBLE}|{SINGLE}|`[^`]*`",
    keywords="break case chan const continue default defer else fallthrough false for func go goto if import "
    "interface map nil package range return select struct switch true type var",
    imports=r"import\b",
    binders="short_var_declaration.left var_spec.name const_spec.name range_clause.left",
    dialect=Dialect(
        null="nil",
        is_null="{} == nil",
        is_not_null="{} != nil",
        is_empty="len({}) == 0",
        if_="if {} {{",
        end="",
        throw="",
        choice="",
        calls="len({}) int({}) float64({}) string({}) strings.TrimSpace({}) strings.ToLower({}) {}[1:] "
        "*{} &{}",
    ),
    tripwire='if println("%(mark)s"); true { panic("%(mark)s") };',
    aliases="golang",
    operators="&& || ++ -- := <- << <<= >> >>= &^ &^= ...",
    anonymous="(func_literal)",
    types_follow_names=True,
    grouped_import=_IMPORT,
    split_import=_split_import,
    is_standard_import=lambda statement: "." not in statement,
    library_imports=_library_imports,
)
