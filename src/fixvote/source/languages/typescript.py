"""TypeScript, as it differs from JavaScript."""

import re
from dataclasses import replace

from fixvote.source.languages import javascript
from fixvote.source.languages.language import File


def _import_from(name: str, home: File, user: File) -> str | None:
    """Some projects name the compiled file in their imports, and the others leave the extension out."""
    return javascript.named_import(name, home, user, ".js" if re.search(r"\.js['\"]", user.text) else "")


LANGUAGE = replace(
    javascript.LANGUAGE,
    name="typescript",
    extensions=".ts .tsx .mts .cts",
    grammars=("tree_sitter_typescript:language_typescript", "tree_sitter_typescript:language_tsx"),
    definitions=f"""{javascript.DEFINITIONS}(public_field_definition value: {javascript.LAMBDA}) @function
    [(abstract_class_declaration) (internal_module)] @scope""",
    keywords=f"{javascript.LANGUAGE.keywords} abstract any as boolean enum implements interface keyof never "
    "number private protected public readonly string unknown",
    aliases="ts tsx",
    file_grammars={".tsx": "tree_sitter_typescript:language_tsx"},
    sees="javascript",
    operators=javascript.OPERATORS,
    has_static_types=True,
    import_from=_import_from,
    build="transpiled",
)
