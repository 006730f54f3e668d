"""The table of languages. Nothing is compiled or loaded until a language is used."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from fixvote.errors import BadInput

_SLASHES = r"//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_HASH = r"#[^\r\n]*"
_DOUBLE = r'"(?:[^"\\\n]++|\\\r?[\s\S])*+"'
_SINGLE = r"'(?:[^'\\\n]++|\\\r?[\s\S])*+'"
_LONG_DOUBLE = r'"(?:[^"\\]|\\[\s\S])*+"'
_LONG_SINGLE = r"'(?:[^'\\]|\\[\s\S])*+'"
_TRIPLE = r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"""'
_PLAIN_TEMPLATE = r"`(?:[^`\\]|\\[\s\S])*+`"
_TEMPLATE = rf"`(?:\$\{{(?:[^{{}}`]|{_PLAIN_TEMPLATE}|\{{[^{{}}]*\}})*+\}}|[^`\\]|\\[\s\S])*+`"
# A slash opens a regular expression only where no value has just ended.
_REGEX = (
    r"(?=/)(?:(?<=[(,=:\[!&|?{;~\n])|(?<=[(,=:\[!&|?{;~>\s][ \t])|(?<=\breturn )|(?<=\bwhen )|(?<=\bif ))"
    r"/(?![\s>])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/[a-z]*"
)
_C_STRINGS = rf'(?:u8|[uUL])?(?:R"(?P<tag>[^\s()]{{0,16}})\([\s\S]*?\)(?P=tag)"|{_DOUBLE}|{_SINGLE})'
_C_WORDS = (
    "break case char const continue default do double else enum float for goto if int long return short "
    "static switch void while "
)
_CLASS_WORDS = "catch class false new private protected public this throw true try "
_IN_CLASS = "class _ {\n%s\n}"


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    extensions: str
    grammars: tuple[str, ...]  # "module:function"; a snippet may be in any of them
    definitions: str  # a tree-sitter query for each @function, and each @scope that qualifies names
    strings: str  # a regular expression, as are `comments`, `names` and `imports`
    keywords: str
    imports: str  # matches the start of an import statement
    binders: str  # "node.field" (or "node") for each place where a local variable is declared
    anonymous: str = ""  # the query pattern of each kind of anonymous function
    labels: str = ""  # "node.field" for each place where an identifier is not a variable
    operators: str = ""  # operators of several characters, besides comparisons and assignments
    comments: str = _SLASHES
    names: str = r"(?:[^\W\d]|\$)[\w$]*"
    blocks: Literal["braces", "indentation", "end"] = "braces"
    aliases: str = ""
    wrappers: str = ""  # parent nodes that belong to the function, such as a template header
    leaders: str = ""  # sibling nodes just before the function that belong to it, such as attributes
    frames: tuple[str, ...] = ("%s",)  # what a function may need around it to parse alone
    file_grammars: tuple[tuple[str, str], ...] = ()  # the extensions that need another grammar than the first
    has_macros: bool = False
    has_overloads: bool = False
    either_quote: bool = False  # 'a' and "a" are the same string
    optional_semicolons: bool = False
    implicit_self: bool = False  # a method calls its siblings by their bare names


_LAMBDA = "[(arrow_function) (function_expression) (generator_function)]"
_SCRIPT_DEFINITIONS = f"""
    [(function_declaration) (generator_function_declaration) (method_definition)
     (function_expression name: (_)) (generator_function name: (_))
     (variable_declarator value: {_LAMBDA}) (pair value: {_LAMBDA}) (export_statement value: {_LAMBDA})
     (assignment_expression right: {_LAMBDA})] @function
    (variable_declarator value: (call_expression function: (_) @_wrap arguments: (arguments . {_LAMBDA}))
     (#match? @_wrap "^(\\\\w+[.])?(memo|forwardRef|useCallback|debounce|throttle)$")) @function
    [(class_declaration) (class) (variable_declarator value: [(object) (class)])
     (pair value: (object))] @scope
"""


def _script(
    name: str,
    extensions: str,
    grammars: tuple[str, ...],
    definitions: str,
    *,
    aliases: str,
    keywords: str = "",
    operators: str = "",
    file_grammars: tuple[tuple[str, str], ...] = (),
) -> Language:
    """A table entry with the defaults that JavaScript and TypeScript share."""
    return Language(
        name,
        extensions,
        grammars,
        _SCRIPT_DEFINITIONS + definitions,
        strings=f"{_DOUBLE}|{_SINGLE}|{_TEMPLATE}|{_REGEX}",
        keywords="async await break case catch class const continue default delete do else export extends "
        "false finally for function if import in instanceof let new null of return static super switch this "
        f"throw true try typeof undefined var void while yield {keywords}",
        imports=r"import\b(?!\s*[(.])|(?:const|let|var)\s[^=;]+=\s*require\(",
        binders="variable_declarator.name for_in_statement.left catch_clause.parameter formal_parameters "
        "arrow_function.parameter required_parameter.pattern",
        operators=f"=== !== && || ++ -- => ** **= ... ?? ??= &&= ||= {operators}",
        aliases=aliases,
        wrappers="lexical_declaration variable_declaration expression_statement export_statement",
        anonymous=_LAMBDA[1:-1],
        leaders="decorator",
        frames=("%s", _IN_CLASS, "({\n%s\n})"),
        file_grammars=file_grammars,
        optional_semicolons=True,
        either_quote=True,
    )


_TABLE = (
    Language(
        "python",
        ".py .pyi .pyw",
        ("tree_sitter_python:language",),
        "(function_definition) @function (class_definition) @scope",
        strings="(?:[rRbBuUfFtT]{1,2})?(?:"
        + "|".join((_TRIPLE, _TRIPLE.replace('"', "'"), _DOUBLE, _SINGLE))
        + ")",
        keywords="False None True and as assert async await break class continue def del elif else except "
        "finally for from global if import in is lambda nonlocal not or pass raise return try while with "
        "yield",
        imports=r"import\s|from\s+\S+\s+import\b",
        binders="assignment.left for_statement.left for_in_clause.left named_expression.name "
        "as_pattern.alias lambda_parameters",
        labels="attribute.attribute keyword_argument.name",
        operators="** **= // //= << <<= >> >>= -> := @= ...",
        comments=_HASH,
        blocks="indentation",
        aliases="py python3",
        anonymous="(lambda)",
        wrappers="decorated_definition",
        either_quote=True,
    ),
    Language(
        "java",
        ".java",
        ("tree_sitter_java:language",),
        """[(method_declaration) (constructor_declaration) (compact_constructor_declaration)] @function
        [(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)
         (annotation_type_declaration) (enum_constant)] @scope""",
        strings=f"{_TRIPLE}|{_DOUBLE}|{_SINGLE}",
        keywords=_C_WORDS + _CLASS_WORDS + "abstract assert boolean byte extends final finally implements "
        "import instanceof interface native null package super synchronized throws transient volatile",
        imports=r"import\s",
        binders="variable_declarator.name enhanced_for_statement.name catch_formal_parameter.name "
        "resource.name lambda_expression.parameters inferred_parameters instanceof_expression.name",
        labels="field_access.field method_invocation.name",
        anonymous="(lambda_expression)",
        # Tokenised datasets write `->`, `::` and `...` with spaces inside, so none is one token.
        operators="&& || ++ --",
        frames=(_IN_CLASS, "%s", "enum _ {\n%s\n}"),
        has_overloads=True,
        implicit_self=True,
    ),
    _script(
        "javascript",
        ".js .jsx .mjs .cjs .vue .svelte",
        ("tree_sitter_javascript:language",),
        f"(field_definition value: {_LAMBDA}) @function",
        aliases="js jsx node",
        operators="<< <<= >> >>> >>= >>>=",
    ),
    _script(
        "typescript",
        ".ts .tsx .mts .cts",
        ("tree_sitter_typescript:language_typescript", "tree_sitter_typescript:language_tsx"),
        f"""(public_field_definition value: {_LAMBDA}) @function
        [(abstract_class_declaration) (internal_module)] @scope""",
        aliases="ts tsx",
        keywords="abstract any as boolean enum implements interface keyof never number private protected "
        "public readonly string unknown",
        file_grammars=((".tsx", "tree_sitter_typescript:language_tsx"),),
    ),
    Language(
        "go",
        ".go",
        ("tree_sitter_go:language",),
        "[(function_declaration) (method_declaration)] @function",
        strings=f"{_DOUBLE}|{_SINGLE}|`[^`]*`",
        keywords="break case chan const continue default defer else fallthrough false for func go goto if "
        "import interface map nil package range return select struct switch true type var",
        imports=r"import\b",
        binders="short_var_declaration.left var_spec.name const_spec.name range_clause.left",
        operators="&& || ++ -- := <- << <<= >> >>= &^ &^= ...",
        aliases="golang",
        anonymous="(func_literal)",
    ),
    Language(
        "rust",
        ".rs",
        ("tree_sitter_rust:language",),
        "(function_item) @function [(impl_item) (trait_item) (mod_item)] @scope",
        strings=rf"""[bc]?(?:r(?P<tag>#*)"[\s\S]*?"(?P=tag)|{_LONG_DOUBLE}|'(?:[^'\\\n]|\\.[^'\n]*)')""",
        keywords="as async await break const continue crate dyn else enum false fn for if impl in let loop "
        "match mod move mut pub ref return self Self static struct super trait true type unsafe use "
        "where while",
        imports=r"(?:pub(?:\(\w+\))?\s+)?use\s",
        binders="let_declaration.pattern for_expression.pattern let_condition.pattern match_arm.pattern "
        "closure_parameters",
        labels="scoped_identifier.name macro_invocation.macro",
        operators="&& || -> => :: .. ..= ...",
        aliases="rs",
        anonymous="(closure_expression)",
        leaders="attribute_item",
    ),
    Language(
        "c",
        ".c .h",
        ("tree_sitter_c:language",),
        "(function_definition) @function",
        strings=_C_STRINGS,
        keywords=_C_WORDS + "extern inline register signed sizeof struct typedef union unsigned volatile",
        imports=r"#\s*include\b",
        binders="declaration.declarator",
        has_macros=True,
        operators="&& || ++ -- -> << <<= >> >>= ...",
    ),
    Language(
        "cpp",
        ".cpp .cc .cxx .c++ .hpp .hh .hxx .h++ .ipp .inl",
        ("tree_sitter_cpp:language",),
        """(function_definition body: (_)) @function
        [(class_specifier body: (_)) (struct_specifier body: (_)) (union_specifier body: (_))
         (namespace_definition)] @scope""",
        strings=_C_STRINGS,
        keywords=_C_WORDS + _CLASS_WORDS + "auto bool constexpr delete explicit extern friend inline "
        "namespace noexcept nullptr operator signed sizeof struct template typedef typename union unsigned "
        "using virtual volatile",
        imports=r"#\s*include\b|using\s+(?:namespace\s|\w+::)",
        binders="declaration.declarator for_range_loop.declarator",
        labels="qualified_identifier.name",
        operators="&& || ++ -- -> :: <=> ...",
        aliases="c++ cxx cc",
        anonymous="(lambda_expression)",
        has_macros=True,
        wrappers="template_declaration friend_declaration",
        frames=("%s", _IN_CLASS + ";"),
        has_overloads=True,
        implicit_self=True,
    ),
    Language(
        "csharp",
        ".cs",
        ("tree_sitter_c_sharp:language",),
        """[(method_declaration) (constructor_declaration) (destructor_declaration) (operator_declaration)
         (conversion_operator_declaration) (local_function_statement) (indexer_declaration)
         (property_declaration value: (arrow_expression_clause))
         (property_declaration (accessor_list (accessor_declaration body: (_))))] @function
        [(class_declaration) (struct_declaration) (interface_declaration) (record_declaration)] @scope""",
        strings=r'\$*(?P<tag>"{3,})[\s\S]*?(?P=tag)|(?:\$?@|@\$)"(?:[^"]|"")*+"'
        rf'|\$"(?:\{{\{{|\{{(?:[^{{}}"\n]|{_DOUBLE})*+\}}|[^"\\\n]|\\.)*+"|{_DOUBLE}|{_SINGLE}',
        keywords=_C_WORDS + _CLASS_WORDS + "abstract as async await base bool byte decimal finally foreach "
        "in interface internal is lock namespace null object operator out override params readonly ref "
        "sealed string struct typeof uint ulong using var virtual yield",
        imports=r"(?:global\s+)?using\s+(?:static\s+)?[\w.]+\s*[;=]",
        binders="variable_declarator.name foreach_statement.left catch_declaration.name "
        "declaration_expression.name declaration_pattern.name lambda_expression.parameters",
        labels="member_access_expression.name member_binding_expression.name argument.name",
        operators="&& || ++ -- -> => ?? ??= :: ..",
        aliases="c# cs c_sharp c-sharp",
        anonymous="(lambda_expression) (anonymous_method_expression)",
        has_overloads=True,
        frames=(_IN_CLASS, "%s"),
        implicit_self=True,
    ),
    Language(
        "ruby",
        ".rb .rake",
        ("tree_sitter_ruby:language",),
        "[(method) (singleton_method)] @function [(class) (module)] @scope",
        # A heredoc is taken with the rest of its first line, which is safe: that text is only kept verbatim.
        strings=r"""<<(?:[~-]['"`]?|['"]|(?=[A-Z]))(?P<tag>\w+)(?:.*\n)+?[ \t]*(?P=tag)(?=\r?\n|\Z)"""
        rf'|"(?:#\{{(?:[^{{}}"]|{_DOUBLE}|\{{[^{{}}]*\}})*+\}}|[^"\\]|\\[\s\S])*+"|{_LONG_SINGLE}|`[^`\n]*`'
        r"|(?<![\w)\]])%[qQwWiIrx]?(?:"
        + "|".join(rf"\{a}(?:[^\{a}\{b}\\]|\\[\s\S]|\{a}[^\{b}]*\{b})*+\{b}" for a, b in ("()", "[]", "{}"))
        + rf"|(?P<mark>[|!/]).*?(?P=mark))|{_REGEX}",
        keywords="alias and begin break case class def do else elsif end ensure false for if in module next "
        "nil not or redo rescue retry return self super then true unless until when while yield",
        imports=r"require(?:_relative)?[\s(]",
        binders="assignment.left block_parameters lambda_parameters for.pattern exception_variable",
        labels="call.method",
        operators="=== && || &&= ||= ** << <<= >> -> => =~ !~ <=> :: .. ... &.",
        comments=_HASH + r"|(?<![^\n])=begin\b[\s\S]*?\n=end\b.*",
        names=r"""(?:@@?|\$)?[^\W\d]\w*(?:[?!](?!=))?|\$\S""",
        blocks="end",
        aliases="rb",
        anonymous="(block) (do_block)",
        either_quote=True,
        implicit_self=True,
    ),
    Language(
        "php",
        ".php",
        ("tree_sitter_php:language_php_only",),
        """[(function_definition) (method_declaration)] @function
        [(class_declaration) (interface_declaration) (trait_declaration) (enum_declaration)] @scope""",
        strings=rf"""<<<[ \t]*['"]?(?P<tag>\w+)(?:.*\n)+?[ \t]*(?P=tag)\b|{_LONG_DOUBLE}|{_LONG_SINGLE}""",
        keywords="abstract array as break case catch class clone const continue default do echo else elseif "
        "extends false final finally fn for foreach function global if implements instanceof interface match "
        "namespace new null private protected public return static switch throw trait true try use "
        "while yield",
        imports=r"use\s",
        binders="assignment_expression.left foreach_statement catch_clause.name",
        operators="=== !== && || ++ -- -> ?-> => :: ** << <<= >> .= ?? ??= <=> ...",
        comments=rf"{_SLASHES}|#(?!\[)[^\r\n]*",
        frames=("%s", _IN_CLASS),
        anonymous="(anonymous_function) (arrow_function)",
        file_grammars=((".php", "tree_sitter_php:language_php"),),
        either_quote=True,
    ),
)
LANGUAGES = {language.name: language for language in _TABLE}
_BY_NAME = {alias: language for language in _TABLE for alias in (language.name, *language.aliases.split())}
_BY_EXTENSION = {suffix: language.name for language in _TABLE for suffix in language.extensions.split()}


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
