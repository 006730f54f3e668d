"""Another variable, member or function in place of this one."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from fixvote.proposals.templates.edit import TemplateEdit, replaced, swapped
from fixvote.proposals.templates.scene import Scene, similarity
from fixvote.source.nodes import LITERALS, Node
from fixvote.source.tokens import WORD_IN_NAME

_MOST = 16
_MOST_COMPARED = 400
_FITS = "fits the type"
# Words that get mistaken for each other, also inside a longer name.
_GROUPS = """
min/max floor/ceil/round/trunc upper/lower start/end starts/ends first/last left/right any/all
some/every keys/values/items key/value encode/decode push/pop shift/unshift/pop append/extend/insert
add/remove/discard/update width/height row/col read/write get/set/pop before/after prev/next old/new
strip/lstrip/rstrip split/rsplit find/rfind/index partition/rpartition ljust/rjust isupper/islower
startswith/endswith isdigit/isalpha/isalnum match/search/fullmatch copy/deepcopy sorted/reversed
sort/reverse int/float/str list/set/tuple sum/len load/dump loads/dumps prefix/suffix map/filter
slice/splice front/back begin/end lower/upper/swapcase/title tolower/toupper lowercase/uppercase
"""
_RELATED = [group.split("/") for group in _GROUPS.split()]


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    is_keyword = node.kind == "label" and node.parent.type.endswith("argument")
    if node.kind == "label" and node.receiver:
        yield from _other_members(node, node.receiver, scene)
    elif node.kind == "name" and node.is_callee:
        for name, evidence in _nearest(node.text, scene.functions, scene):
            yield replaced("other function", node, name, "", **evidence)
    elif node.kind == "name" and scene.declared.get(node.text) is not node:
        yield from _other_variables(node, scene)
    elif (
        node.kind == "name" and node.parent.kind in ("assignment", "sequence") and not scene.reads[node.text]
    ):
        for name in (name for name in scene.variables_at(node) if name != node.text):
            yield replaced("other target", node, name, "", similar=similarity(node.text, name))
    elif is_keyword and (call := node.parent.parent.parent.callee):
        known = scene.file.argument_names(call.text) + scene.project.argument_names(call.text)
        for name, evidence in _nearest(node.text, known, scene):
            yield replaced("other keyword", node, name, "", **evidence)
    elif node.is_value and node.kind in ("member", "index", "call", *LITERALS) and node.role != "statement":
        for name in scene.variables_at(node):
            if not re.search(rf"[(\[]{re.escape(name)}\b", node.text):  # the family "excess" makes those
                yield replaced("variable for value", node, name, similar=similarity(node.text, name))
    if node.text in scene.fitting and (node.kind == "string" or node.field == "key"):
        for text, evidence in _nearest(node.text, Counter(), scene):
            yield replaced("other case", node, text, "", **evidence)
    if node.kind == "name" and node.text not in scene.declared:
        yield from _qualified(node, scene)
    if node.is_statement and "\n" not in node.text:
        read = [inner for inner in node.walk() if inner.is_value and inner.text in scene.declared]
        for first, second in combinations(read[:6], 2):
            if first.text != second.text and first.parent is not second.parent:
                yield swapped("swap variables", first, second, scene.code)
    if node.kind in ("name", "label") and (node.receiver or node.is_callee):
        groups = (group.split("/") for group in scene.dialect.neighbours.split())
        neighbours = (name for group in groups if node.text in group for name in group if name != node.text)
        for name in dict.fromkeys([*_related(node.text), *neighbours]):
            yield replaced("related name", node, name)
        # A library's names are not known, but the failure may show that this one takes other arguments.
        if scene.clues.mention(rf"\b{re.escape(node.text)}\b"):
            other = node.text.removesuffix("s") if node.text.endswith("s") else f"{node.text}s"
            yield replaced("related name", node, other, reported=1.0)


def _other_variables(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    old, is_local = node.text, node.text in scene.declared
    if old not in scene.clues.missing and (
        (old in ("self", "cls", "$this") and scene.is_method)
        or (not is_local and old in scene.file.members and scene.file.words[old] > 2 and old != "self")
    ):
        return  # a module or a class
    related, nearby = _related(old), scene.subjects_of(node.statement)
    for distance, name in enumerate(scene.variables_at(node)):
        if name != old:
            evidence = {
                "similar": similarity(old, name),
                "related": float(name in related),
                "declared long ago": math.log1p(distance),
                "read in this statement": float(name in nearby),
            }
            yield replaced(
                "other variable" if is_local else "variable for global", node, name, "", **evidence
            )
    for text in scene.fields:
        if node.is_value and node.role != "receiver":
            yield replaced("field for variable", node, text, similar=similarity(old, text.rpartition(".")[2]))
    if is_local and node.is_value and node.role != "receiver":
        for other in [e for e in scene.expressions if e.start < node.start and node not in e.walk()][-_MOST:]:
            yield replaced("other expression", node, other.text, similar=float(old in other.text) / 2)
    own, bare = scene.dialect.own, old.lstrip("$")
    if own and (bare in scene.file.members.get(own.rstrip(".->"), ()) or own + bare in scene.file.words):
        yield replaced("own field", node, own + bare, missing=float(old in scene.clues.missing))
    if old in scene.clues.missing:
        yield from (replaced("other global", node, name) for name in scene.clues.suggested)
    if not is_local:
        is_constant = old.isupper()
        known = Counter(
            {w: n for w, n in scene.file.words.items() if w.isidentifier() and w.isupper() == is_constant}
        )
        for name, evidence in _nearest(old, known, scene):
            if is_constant or evidence["similar"] > 0.4 or name in scene.unused or _FITS in evidence:
                yield replaced("other global", node, name, "", **evidence)
    if old in scene.clues.missing and scene.words[old] > 1:
        for name in [*scene.clues.suggested, *scene.variables_at(node)]:
            text = re.sub(rf"(?<![\w.]){re.escape(old)}\b", name, scene.code[node.start :])
            summary = f"Use {name} in place of every {old}"
            evidence = {"similar": similarity(old, name)}
            yield TemplateEdit(node.start, len(scene.code), text, "other variable", summary, evidence)


def _qualified(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    """`join` for `path.join`. The template "own field" has those of the function's own object."""
    missing = float(node.text in scene.clues.missing)
    for owner, members in scene.file.members.items():
        if owner.isidentifier() and owner not in ("self", "this"):
            for name in (name for name in members if name.lower() == node.text.lower()):
                yield replaced("qualify", node, f"{owner}.{name}", missing=missing)


def _other_members(node: Node, receiver: Node, scene: Scene) -> Iterator[TemplateEdit]:
    owner = re.split(r"[^\w$]", receiver.text)[-1] or ")"
    known: Counter[str] = Counter()
    for corpus in (scene.file, scene.project):
        known.update(corpus.members.get(owner, ()))
    if node.text in scene.clues.missing or owner in ("self", "this", "$this"):
        known.update(scene.file.called if node.is_callee else ())
    if node.text in scene.clues.missing or not known:
        known.update(
            name for corpus in (scene.file, scene.project) for own in corpus.members.values() for name in own
        )
        known.update(re.findall(r"\.(\w+)", scene.dialect.calls))
    known.update(scene.unused & scene.work.new_words if scene.work else ())
    for name, evidence in _nearest(node.text, known, scene):
        is_called = name in scene.file.called or name in scene.project.called
        yield replaced(
            "other member", node, name, "", alike_in_use=float(is_called == node.is_callee), **evidence
        )


def _nearest(old: str, known: Counter[str], scene: Scene) -> Iterator[tuple[str, dict[str, float]]]:
    """The names most like the old one, and those that the failure suggests or the compiler would take."""
    names = [name for name, _ in known.most_common(_MOST_COMPARED)]
    names += sorted(scene.unused.intersection(known).difference(names))
    names.sort(key=lambda name: -similarity(old, name) - 0.2 * (name in scene.words or name in scene.unused))
    suggested = scene.clues.suggested if old in scene.clues.missing else []
    fitting = sorted(scene.fitting.get(old, ()), key=lambda name: -similarity(old, name))[:_MOST]
    for name in dict.fromkeys([*suggested, *names[:_MOST], *fitting]):
        if name != old:
            evidence = {"similar": similarity(old, name), "common": math.log1p(known[name])}
            yield name, evidence | ({_FITS: 1.0} if name in fitting else {})


def _related(name: str) -> list[str]:
    found = []
    for match in WORD_IN_NAME.finditer(name):
        word = match[0]
        for other in (other for group in _RELATED if word.lower() in group for other in group):
            spelled = other.upper() if word.isupper() else other.title() if word.istitle() else other
            found.append(name[: match.start()] + spelled + name[match.end() :])
    return [other for other in dict.fromkeys(found) if other != name]
