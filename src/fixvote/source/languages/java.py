"""Java."""

import re
from collections.abc import Iterator

from fixvote.source.languages.common import C_WORDS, CLASS_WORDS, DOUBLE, IN_CLASS, SINGLE, TRIPLE
from fixvote.source.languages.language import Dialect, File, Language

_LIBRARY = {
    "java.util": "List ArrayList Map HashMap Set HashSet Arrays Collections Objects Optional Comparator "
    "Collection Iterator Deque ArrayDeque Queue LinkedList LinkedHashMap TreeMap TreeSet Locale",
    "java.util.stream": "Collectors Stream IntStream",
    "java.math": "BigDecimal BigInteger RoundingMode",
    "java.io": "IOException File InputStream OutputStream",
}


def _library_imports(name: str, _: bool) -> Iterator[str]:
    return (f"import {package}.{name};" for package, names in _LIBRARY.items() if name in names.split())


def _import_from(name: str, home: File, _: File) -> str | None:
    package = re.search(r"(?m)^package ([\w.]+);", home.text)
    return f"import {package[1]}.{name};" if package and home.path.stem == name else None


LANGUAGE = Language(
    "java",
    ".java",
    ("tree_sitter_java:language",),
    """[(method_declaration) (constructor_declaration) (compact_constructor_declaration)] @function
    [(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)
     (annotation_type_declaration) (enum_constant)] @scope""",
    strings=f"{TRIPLE}|{DOUBLE}|{SINGLE}",
    keywords=C_WORDS + CLASS_WORDS + "abstract assert boolean byte extends final finally implements import "
    "instanceof interface native null package super synchronized throws transient volatile",
    imports=r"import\s",
    binders="variable_declarator.name enhanced_for_statement.name catch_formal_parameter.name resource.name "
    "lambda_expression.parameters inferred_parameters instanceof_expression.name",
    dialect=Dialect(
        is_empty="{}.isEmpty()",
        own="this.",
        catch_both="{} | {}",
        at_least_zero="Math.max(0, {})",
        calls="Math.abs({}) String.valueOf({}) {}.trim() {}.toLowerCase() {}.toUpperCase() {}.toString() "
        "{}.size() {}.length() {}.clone()",
        errors="IllegalArgumentException IllegalStateException NullPointerException "
        "IndexOutOfBoundsException NumberFormatException",
    ),
    tripwire='System.err.println("%(mark)s"); if (true) throw new Error("%(mark)s");',
    # Tokenised datasets write `->`, `::` and `...` with spaces inside, so none is one token.
    operators="&& || ++ --",
    anonymous="(lambda_expression)",
    labels="field_access.field method_invocation.name",
    frames=(IN_CLASS, "%s", "enum _ {\n%s\n}"),
    has_overloads=True,
    header_effects="synchronized",  # there are no default arguments
    only_methods=True,
    implicit_self=True,
    library_imports=_library_imports,
    import_from=_import_from,
)
