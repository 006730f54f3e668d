"""C#."""

from fixvote.source.languages.common import C_WORDS, CLASS_WORDS, DOUBLE, IN_CLASS, SINGLE
from fixvote.source.languages.language import Dialect, Language

LANGUAGE = Language(
    "csharp",
    ".cs",
    ("tree_sitter_c_sharp:language",),
    """[(method_declaration) (constructor_declaration) (destructor_declaration) (operator_declaration)
     (conversion_operator_declaration) (local_function_statement) (indexer_declaration)
     (property_declaration value: (arrow_expression_clause))
     (property_declaration (accessor_list (accessor_declaration body: (_))))] @function
    [(class_declaration) (struct_declaration) (interface_declaration) (record_declaration)] @scope""",
    strings=r'\$*(?P<tag>"{3,})[\s\S]*?(?P=tag)|(?:\$?@|@\$)"(?:[^"]|"")*+"'
    rf'|\$"(?:\{{\{{|\{{(?:[^{{}}"\n]|{DOUBLE})*+\}}|[^"\\\n]|\\.)*+"|{DOUBLE}|{SINGLE}',
    keywords=C_WORDS + CLASS_WORDS + "abstract as async await base bool byte decimal finally foreach in "
    "interface internal is lock namespace null object operator out override params readonly ref sealed "
    "string struct typeof uint ulong using var virtual yield",
    imports=r"(?:global\s+)?using\s+(?:static\s+)?[\w.]+\s*[;=]",
    binders="variable_declarator.name foreach_statement.left catch_declaration.name "
    "declaration_expression.name declaration_pattern.name lambda_expression.parameters",
    dialect=Dialect(
        is_empty="{}.Length == 0",
        own="this.",
        fallback="??",
        safe_dot="?.",
        keyword=": ",
        await_="await {}",
        calls="Math.Abs({}) {}.Trim() {}.ToLower() {}.ToUpper() {}.ToString() {}.ToList() {}.Count {}.Length",
        errors="ArgumentException ArgumentNullException ArgumentOutOfRangeException "
        "InvalidOperationException",
    ),
    tripwire='if (System.Environment.TickCount64 != 0) throw new System.Exception("%(mark)s");',
    aliases="c# cs c_sharp c-sharp",
    operators="&& || ++ -- -> => ?? ??= :: ..",
    anonymous="(lambda_expression) (anonymous_method_expression)",
    labels="member_access_expression.name member_binding_expression.name argument.name",
    frames=(IN_CLASS, "%s"),
    has_overloads=True,
    has_bracket_attributes=True,
    only_methods=True,
    implicit_self=True,
)
