"""The packages of an npm, pnpm or yarn workspace."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from fixvote.runners.adapters.javascript.base import manifest_part, manifest_text
from fixvote.sandbox.folders import read_start

_LISTED = re.compile(r"(?m)^packages:(.*(?:\n(?:[ \t#-].*)?)*)")


def packages_named(names: Sequence[str], folder: Path) -> list[Path]:
    """Those of the workspace around the folder, each after those that it depends on.

    A name is that of a package or of a folder, and may be a pattern.
    """
    members = next(filter(None, map(_members, (folder, *folder.parents))), [])

    def is_named(member: Path, name: str) -> bool:
        own = manifest_text(member, "name")
        is_inside = any(fnmatchcase(str(path), str(folder / name)) for path in (member, *member.parents))
        return is_inside or fnmatchcase(own, name) or own.endswith(f"/{name}")

    return [member for member in _in_order(members) if any(is_named(member, name) for name in names)]


def _members(top: Path) -> list[Path]:
    found: dict[Path, None] = {}
    for pattern in _patterns(top):
        try:
            manifests = sorted(top.glob(f"{pattern.removeprefix('!')}/package.json"))
        except (ValueError, NotImplementedError):
            continue
        matched = [each.parent for each in manifests if "node_modules" not in each.relative_to(top).parts]
        if pattern.startswith("!"):
            found = {member: None for member in found if member not in matched}
        else:
            found |= dict.fromkeys(matched)
    return list(found)


def _patterns(top: Path) -> list[str]:
    if listed := _LISTED.search(read_start(f"{top}/pnpm-workspace.yaml")):
        return re.findall(r"[!\w.*@][^\s'\",\]]*", re.sub("#.*", "", listed[1]))
    patterns = manifest_part(top, "workspaces")
    patterns = patterns.get("packages") if isinstance(patterns, dict) else patterns
    return [each for each in patterns if isinstance(each, str)] if isinstance(patterns, list) else []


def _in_order(members: list[Path]) -> list[Path]:
    by_name = {manifest_text(member, "name"): member for member in members}
    sorter = TopologicalSorter[Path](dict.fromkeys(members, ()))
    for member in members:
        for kind in ("dependencies", "devDependencies"):
            if isinstance(needed := manifest_part(member, kind), dict):
                sorter.add(member, *(by_name[name] for name in needed if name in by_name))
    try:
        return list(sorter.static_order())
    except CycleError:
        return members
