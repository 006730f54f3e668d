"""C."""

from fixvote.source.languages.common import C_WORDS, DOUBLE, SINGLE
from fixvote.source.languages.language import Dialect, Language

LANGUAGE = Language(
    "c",
    ".c .h",
    ("tree_sitter_c:language",),
    "(function_definition) @function",
    strings=rf'(?:u8|[uUL])?(?:R"(?P<tag>[^\s()]{{0,16}})\([\s\S]*?\)(?P=tag)"|{DOUBLE}|{SINGLE})',
    keywords=C_WORDS + "extern inline register signed sizeof struct typedef union unsigned volatile",
    imports=r"#\s*include\b",
    binders="declaration.declarator",
    dialect=Dialect(
        "NULL", is_null="{} == NULL", is_not_null="{} != NULL", throw="", calls="abs({}) strlen({}) *{} &{}"
    ),
    tripwire='__builtin_printf("%(mark)s"); __builtin_exit(97);',
    sees="cpp",
    operators="&& || ++ -- -> << <<= >> >>= ...",
    has_macros=True,
    has_bracket_attributes=True,
    declares_before_use=True,
    builds_native_modules=True,
)
