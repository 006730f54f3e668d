"""Judging somebody else's change: `fixvote verify`. An unchanged tree is answered before much is loaded."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.result import Evidence, Repair
from fixvote.settings import Settings, load_settings
from fixvote.source.patch import Change, unified_diff
from fixvote.source.pending import recover
from fixvote.source.versions import work_since
from fixvote.support.git import project_root
from fixvote.support.overlay import Overlay
from fixvote.support.progress import SILENT, NoteKeeper, Progress
from fixvote.verification.accepting import Acceptance, Shown

_APPLICABLE = (None, "partial", "coverage")


@dataclass(frozen=True)
class Request:
    cwd: Path
    flags: Mapping[str, object]  # the settings that were given
    shown: Shown  # where the verdict will be
    accepts: Collection[str] = ()  # the reasons whose findings are all accepted, for this check alone
    only_refusals: bool = False  # then how well the code is tested is measured only if that can refuse


def verify_tree(request: Request, progress: NoteKeeper) -> Repair:
    """Verified means that the working tree is no worse than the setting `since`, or than the last commit."""
    root, started = project_root(request.cwd), time.monotonic()
    recover(root, progress)
    since = load_settings(request.cwd, request.flags, SILENT, files=None).since
    changes = work_since(root, since, progress)
    settings, fault = _settings_before(changes, request, progress)
    if settings.since != since:  # the repository names it
        changes = work_since(root, settings.since, SILENT)
    if changes:
        from fixvote.source.tree import Tree

        tree = Tree.of(request.cwd)
        changes = tuple(each for each in changes if tree.counts(each.path.relative_to(root).as_posix()))
    if changes:
        from fixvote.verification.referee import judge

        acceptance = Acceptance(root, changes, request.accepts)
        repair = fault or judge(
            changes, tree, settings, request.cwd, started, progress, acceptance, must_mend=False
        )
        acceptance.note(repair, request.shown)
    else:
        detail = f"no file has changed since {settings.since or 'the last commit'}"
        repair = Repair(status="verified", detail=detail, evidence=Evidence())
    return _finished(repair, root, started, progress)


def verify(patch: bytes, request: Request, progress: NoteKeeper) -> Repair:
    """Verified means that the diff mends a failure, too.

    The repair has changes to apply only if they mend something, and are not applied yet.
    """
    from fixvote.source.diffs import read_diff
    from fixvote.source.tree import Tree
    from fixvote.verification.referee import judge

    cwd, root, started = request.cwd, project_root(request.cwd), time.monotonic()
    recover(root, progress)
    tree = Tree.of(cwd)  # before any file is read or copied
    diff = read_diff(patch, root, cwd.resolve())
    settings, fault = _settings_before(diff.changes, request, progress)
    if diff.is_applied:
        progress.note("your files hold the patch already, so they are compared with a copy that lacks it")
    acceptance = Acceptance(root, diff.changes, request.accepts)
    repair = fault or judge(diff.changes, tree, settings, cwd, started, progress, acceptance, must_mend=True)
    acceptance.note(repair, request.shown)
    return replace(
        _finished(repair, root, started, progress),
        patch=unified_diff(diff.changes, root, utf8=True).decode(),
        _tree=tree,
        _changes=diff.changes if repair.reason in _APPLICABLE and not diff.is_applied else (),
    )


def _settings_before(
    changes: Sequence[Change], request: Request, progress: Progress
) -> tuple[Settings, Repair | None]:
    """A change cannot choose how it is judged. One that breaks the settings gets its verdict too."""

    def load(files: Mapping[Path, bytes | None], progress: Progress) -> Settings:
        settings = load_settings(request.cwd, request.flags, progress, files=Overlay(files))
        is_wasted = request.only_refusals and not settings.strict
        return replace(settings, mutation_time=0) if is_wasted else settings

    new = {change.path: change.new for change in changes}
    try:
        settings = load({change.path: change.old for change in changes}, progress)
    except BadInput:  # the change may mend them
        return load(new, progress), None
    try:
        if new:
            load(new, SILENT)
    except BadInput as error:
        detail = f"the change breaks fixvote's settings: {error}"
        return settings, Repair(status="unverified", reason="rejected", detail=detail, evidence=Evidence())
    return settings, None


def _finished(repair: Repair, root: Path, started: float, progress: NoteKeeper) -> Repair:
    seconds = round(time.monotonic() - started, 2)
    return replace(repair, seconds=seconds, notes=tuple(progress.notes), _root=root)
