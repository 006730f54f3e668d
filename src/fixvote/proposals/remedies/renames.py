"""Finishing a rename that the user made in only some places."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from fixvote.proposals.remedies.names import respelt, unknown_word
from fixvote.proposals.remedies.remedy import Remedy, Site, is_related, uses_of
from fixvote.source.edits import Edit, line_at
from fixvote.source.files import SourceFile
from fixvote.source.languages import language_named
from fixvote.source.matching import diff, is_misspelling
from fixvote.source.snapshot import Snapshot
from fixvote.source.statements import innermost
from fixvote.source.tokens import Token, lex

_MEMBER_OF = (".", "->", "?.")


def finished_renames(site: Site, *, unless_misspelt: bool) -> Iterator[Remedy]:
    """The unknown name is the old one if the definition was renamed, and the new one if only a use was."""
    if not (name := unknown_word(site)):
        return
    for old, new, renamed_in in _renames(site):
        if name == old or (name == new and not (unless_misspelt and is_misspelling(new, old))):
            message = f"Finish renaming {old} to {new}"
            uses = (
                _module_uses(site, old) if site.error.kind == "module" else _uses(site, old, new, renamed_in)
            )
            edits = [Edit(file, token.start, token.end, new) for file, token in uses]
            yield Remedy(message, tuple(e for e in edits if site.project.may_change(e.file, e.start, e.end)))
            if name == old:  # something else may have the old name too
                yield from (Remedy(message, remedy.edits) for remedy in respelt(site, new))


def _renames(site: Site) -> list[tuple[str, str, SourceFile]]:
    found = {}
    for path, earlier in site.earlier.items():
        if not (file := site.project.saved(path)):
            continue
        if earlier.path.stem != PurePosixPath(path).stem:
            found[earlier.path.stem, PurePosixPath(path).stem] = file
        if unknown_word(site) not in earlier.text + file.text:
            continue
        old, new = lex(earlier.text, file.language), lex(file.text, file.language)
        for gone, come in filter(all, diff([t.text for t in old], [t.text for t in new])):
            # Other edits may touch the renamed word on one side.
            for a, b in ((old[gone[0]], new[come[0]]), (old[gone[-1]], new[come[-1]])):
                if a.kind == b.kind == "name":
                    found[a.text, b.text] = file
    return [(old, new, file) for (old, new), file in found.items()]


def _module_uses(site: Site, old: str) -> Iterator[tuple[SourceFile, Token]]:
    word = rf"(?<![\w-]){re.escape(old)}(?![\w-])"
    for file in site.project.mentioning(old):
        # `import shop` also makes `shop` a name in the file.
        is_bound = re.search(rf"(?m)^\s*(?:from \S+ )?import {word}\s*$", file.text)
        path = rf"(?:^\s*(?:from|import) +[\w.]*?|from \S+ import (?={word}\s*$)|['\"](?:[\w.-]*/)+)"
        spans = {use.span(1) for use in re.finditer(rf"(?m){path}({word})", file.text)}
        if is_bound:
            spans |= {(t.start, t.end) for t, before, after in uses_of(old, file) if after == "." != before}
        else:
            spans -= {use.span(1) for use in re.finditer(rf"from \S+ import ({word})", file.text)}
        yield from ((file, Token(old, "name", *span)) for span in sorted(spans))


def _uses(site: Site, old: str, new: str, renamed_in: SourceFile) -> Iterator[tuple[SourceFile, Token]]:
    """The uses of the old name that mean the renamed thing, whether or not a test runs them."""
    project, language = site.project, language_named(site.file.language)
    files = [file for file in project.mentioning(old) if is_related(file, site.file)]
    homes = [project.read(project.path_of(renamed_in)) or renamed_in, *files]
    names = f"(?:{re.escape(old)}|{re.escape(new)})"
    at_top = rf"(?m)^(?!import|from|use)(?:[\w*]+ )*{names}\b *[(:={{<]"
    if home := next((file for file in homes if re.search(at_top, file.text)), None):
        return ((file, use) for file in files for use in global_uses(project, old, file, home))
    holder = innermost(project.functions(site.file), site.error.line)
    is_method = any(f.bare_name in (old, new) for file in homes for f in project.functions(file))
    if "keyword argument" in site.error.message:
        callees = [
            f.owner if f.bare_name == "__init__" else f.bare_name
            for f in project.functions(homes[0])
            if new in f.parameters
        ]
        return ((file, use) for file in files for use in _arguments(old, file, callees))
    is_bare = any(before not in _MEMBER_OF for _, before, _ in uses_of(site.error.name, site.file))
    if holder and is_bare and not is_method and re.search(rf"(?<![.\w]){re.escape(new)}\b", holder.code):
        own = (use for use, before, _ in uses_of(old, site.file) if before not in _MEMBER_OF)
        return ((site.file, use) for use in own if holder.start <= use.start < holder.end)
    if old in language.builtin_members:  # most uses of `get` or `items` belong to other types
        return iter(())
    return (
        (file, use)
        for file in files
        for use, before, after in uses_of(old, file)
        if before in (*_MEMBER_OF, "::", "def", "fn")
        or (file.path == homes[0].path and not language.explicit_scopes and (after == "(") == is_method)
    )


def global_uses(project: Snapshot, old: str, file: SourceFile, home: SourceFile) -> Iterator[Token]:
    """The uses in a file of a name that stands at the top level of `home`."""
    word = re.escape(old)
    defines_its_own = re.search(
        rf"(?m)^(?:\w+ )*(?:def|class|function|fn|func) {word}\b|^{word} *=", file.text
    )
    if file.path != home.path and defines_its_own:
        return
    shadows = re.compile(rf"(?m)^\s*(?:(?:let|const|var|for) )?{word}(?: :?= | in )")
    shadowing = [
        f
        for f in project.functions(file)
        if re.search(rf"\b{word}\b", f.parameters) or shadows.search(f.code)
    ]
    is_imported = not language_named(file.language).explicit_scopes or re.search(
        rf"import (?:\([^)]*|.*)(?:\b{word}\b|\*)", file.text
    )
    for use, before, after in uses_of(old, file):
        if before in _MEMBER_OF:
            if re.search(
                rf"\b(?:{re.escape(home.path.stem)}|{re.escape(home.path.parent.name)}|exports)\.$",
                file.text[max(use.start - 80, 0) : use.start],
            ):
                yield use
        elif (is_imported or file.path == home.path) and not (after == "=" and before in ("(", ",")):
            is_other_method = before == "def" and file.text[: use.start].rpartition("\n")[2].startswith(
                (" ", "\t")
            )
            if not is_other_method and not any(f.start <= use.start < f.end for f in shadowing):
                yield use
    for listed in re.finditer(rf"__all__[^\])]*?['\"]({word})['\"]", file.text):
        yield Token(old, "name", *listed.span(1))


def _arguments(old: str, file: SourceFile, callees: list[str]) -> Iterator[Token]:
    for use, before, after in uses_of(old, file):
        call = "\n".join(
            file.text.split("\n")[max(line_at(file, use.start) - 5, 0) : line_at(file, use.start)]
        )
        if after == "=" and before in ("(", ",") and any(f"{callee}(" in call for callee in callees):
            yield use
