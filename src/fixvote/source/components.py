"""The scripts in a Vue or Svelte component. Its markup and styles are never parsed or changed."""

import re
from pathlib import PurePath

_SCRIPT_OR_COMMENT = re.compile(
    r"""<!--.*?(?:-->|\Z)|(?<!["'`])<script(?=[\s>])(?P<attributes>(?:[^<>"']|"[^"]*+"|'[^']*+')*+)(?<!/)>"""
    r"(?:[ \t]*\r?\n)?(?P<code>.*?)(?:</script\s*>|\Z)",
    re.DOTALL,
)
_TYPED = re.compile(r"""\blang\s*=\s*["']?(tsx|ts|typescript)\b""")
_HOLDS_DATA = re.compile(r"""\btype\s*=\s*["']?[\w/+]*(?:json|template|importmap)""")


def is_component(path: PurePath) -> bool:
    return path.suffix.lower() in (".vue", ".svelte")


def script_suffix(text: str) -> str:
    """The extension that a component's scripts would have as a file of their own."""
    langs = {lang for script in _scripts(text) for lang in _TYPED.findall(script["attributes"])}
    return ".tsx" if "tsx" in langs else ".ts" if langs else ".js"


def scripts_only(text: str) -> tuple[str, int]:
    """The text with all but its scripts blanked out in place, and the start of the first script."""
    scripts, pieces, position = _scripts(text), [], 0
    for script in scripts:
        pieces += [re.sub(r"[^\r\n]", " ", text[position : script.start("code")]), script["code"]]
        position = script.end("code")
    return "".join(pieces), scripts[0].start("code") if scripts else 0


def _scripts(text: str) -> list[re.Match[str]]:
    return [
        match
        for match in _SCRIPT_OR_COMMENT.finditer(text)
        if match["code"] and not _HOLDS_DATA.search(match["attributes"])
    ]
