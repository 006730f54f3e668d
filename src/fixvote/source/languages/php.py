"""PHP."""

from fixvote.source.languages.common import IN_CLASS, LONG_DOUBLE, LONG_SINGLE, SLASH_COMMENT
from fixvote.source.languages.language import Dialect, Language

LANGUAGE = Language(
    "php",
    ".php",
    ("tree_sitter_php:language_php_only",),
    """[(function_definition) (method_declaration)] @function
    [(class_declaration) (interface_declaration) (trait_declaration) (enum_declaration)] @scope""",
    strings=rf"""<<<[ \t]*['"]?(?P<tag>\w+)(?:.*\n)+?[ \t]*(?P=tag)\b|{LONG_DOUBLE}|{LONG_SINGLE}""",
    keywords="abstract array as break case catch class clone const continue default do echo else elseif "
    "extends false final finally fn for foreach function global if implements instanceof interface match "
    "namespace new null private protected public return static switch throw trait true try use while yield",
    imports=r"use\s",
    binders="assignment_expression.left foreach_statement catch_clause.name",
    dialect=Dialect(
        is_null="{} === null",
        is_not_null="{} !== null",
        is_empty="empty({})",
        own="$this->",
        fallback="??",
        catch_both="{} | {}",
        rare_operators=("===", "!==", "??", "**", ".="),
        empties='"" 0 []',
        calls="trim({}) strtolower({}) strtoupper({}) count({}) abs({}) intval({}) array_values({})",
        errors="InvalidArgumentException RuntimeException LogicException",
    ),
    tripwire='throw new \\Error("%(mark)s");',
    file_grammars={".php": "tree_sitter_php:language_php"},
    tags=("<?php", "?>"),
    comments=rf"{SLASH_COMMENT}|#(?!\[)[^\r\n]*",
    operators="=== !== && || ++ -- -> ?-> => :: ** << <<= >> .= ?? ??= <=> ...",
    either_quote=True,
    has_multiline_strings=True,
    anonymous="(anonymous_function) (arrow_function)",
    frames=("%s", IN_CLASS),
    has_static_types=False,
    imports_mix_in=True,
    build="none",
)
