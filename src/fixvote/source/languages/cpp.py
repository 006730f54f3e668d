"""C++, as it differs from C."""

from dataclasses import replace

from fixvote.source.languages import c
from fixvote.source.languages.common import C_WORDS, CLASS_WORDS, IN_CLASS

_HEADER = (
    r"(?m)^[ \t]*(?:template\s*<|namespace\s+[\w:]*\s*\{|class\s+\w[\w ]*\s*[:{;]|(?:public|private):"
    r"|using\s+(?:namespace|\w+::)|#\s*include\s*<\w+>)"
)

LANGUAGE = replace(
    c.LANGUAGE,
    name="cpp",
    extensions=".cpp .cc .cxx .c++ .hpp .hh .hxx .h++ .ipp .inl",
    grammars=("tree_sitter_cpp:language",),
    definitions="""(function_definition body: (_)) @function
    [(class_specifier body: (_)) (struct_specifier body: (_)) (union_specifier body: (_))
     (namespace_definition)] @scope""",
    keywords=C_WORDS + CLASS_WORDS + "auto bool constexpr delete explicit extern friend inline namespace "
    "noexcept nullptr operator signed sizeof struct template typedef typename union unsigned using virtual "
    "volatile",
    imports=r"#\s*include\b|using\s+(?:namespace\s|\w+::)",
    binders="declaration.declarator for_range_loop.declarator",
    dialect=replace(
        c.LANGUAGE.dialect,
        null="nullptr",
        is_null="{} == nullptr",
        is_not_null="{} != nullptr",
        is_empty="{}.empty()",
        own="this->",
        calls="abs({}) {}.size() *{} &{}",
        errors="invalid_argument out_of_range runtime_error",
    ),
    aliases="c++ cxx cc",
    shared_extensions={".h": _HEADER},
    sees="c",
    operators="&& || ++ -- -> :: <=> ...",
    anonymous="(lambda_expression)",
    labels="qualified_identifier.name",
    wrappers="template_declaration friend_declaration",
    frames=("%s", IN_CLASS + ";"),
    has_overloads=True,
    later_modifiers=r"[^{;]*?\)((?:\s*(?:const|noexcept|override|final))*)\s*(?:\{|->)",
    implicit_self=True,
    file_constants=r"#|static\b|(?:inline\s+)?const",
)
