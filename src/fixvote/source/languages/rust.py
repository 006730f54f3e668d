"""Rust."""

from fixvote.source.languages.common import LONG_DOUBLE
from fixvote.source.languages.language import Dialect, Language

LANGUAGE = Language(
    "rust",
    ".rs",
    ("tree_sitter_rust:language",),
    "(function_item) @function [(impl_item) (trait_item) (mod_item)] @scope",
    strings=rf"""[bc]?(?:r(?P<tag>#*)"[\s\S]*?"(?P=tag)|{LONG_DOUBLE}|'(?:[^'\\\n]|\\.[^'\n]*)')""",
    keywords="as async await break const continue crate dyn else enum false fn for if impl in let loop match "
    "mod move mut pub ref return self Self static struct super trait true type unsafe use where while",
    imports=r"(?:pub(?:\(\w+\))?\s+)?use\s",
    binders="let_declaration.pattern for_expression.pattern let_condition.pattern match_arm.pattern "
    "closure_parameters",
    dialect=Dialect(
        null="None",
        is_null="{}.is_none()",
        is_not_null="{}.is_some()",
        is_empty="{}.is_empty()",
        if_="if {} {{",
        own="self.",
        await_="{}.await",
        throw="",
        choice="",
        other_range="..=",
        calls="Some({}) Ok({}) {}.abs() {}.len() {}.trim() {}.clone() {}.to_string() {}.to_lowercase() "
        "{}.rev() {}? *{} &{}",
    ),
    tripwire='if true { panic!("%(mark)s"); }',
    aliases="rs",
    inline_tests=r"#\[(?:test|cfg\(test\))\]",
    test_modules=r"#\[cfg\(test\)\]\s*+(?:pub )?mod (\w++)\s*+\{",
    operators="&& || -> => :: .. ..= ...",
    has_multiline_strings=True,
    anonymous="(closure_expression)",
    labels="scoped_identifier.name macro_invocation.macro",
    leaders="attribute_item",
    has_unnamed_uses=True,  # a trait's methods need it
    imports_anywhere=True,
    builds_native_modules=True,
)
