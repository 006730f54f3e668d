"""Opening the test command that the settings name. `fix`, `locate` and `verify` share this."""

from dataclasses import replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.finding import find_command
from fixvote.runners.harness import Harness
from fixvote.sandbox.grants import with_answers
from fixvote.sandbox.policy import Access
from fixvote.settings import Settings
from fixvote.support.git import project_root
from fixvote.support.overlay import ON_DISK, Overlay
from fixvote.support.progress import Progress


def with_test_command(
    settings: Settings, cwd: Path, progress: Progress, *, before: Overlay = ON_DISK
) -> tuple[Settings, Path]:
    """The settings with the project's own test command if they name none, and the folder to run it in."""
    if settings.test:
        return settings, cwd
    found = find_command(cwd.resolve(), project_root(cwd), contained=settings.sandbox, before=before)
    where = "" if found.folder == cwd.resolve() else f" in {found.folder}"
    progress.note(f"running `{found.text}`{where}, found from {found.sign}; --test names another command")
    return replace(settings, test=found.text), found.folder


def access_of(settings: Settings, root: Path) -> Access:
    access = Access(settings.sandbox, settings.allow_write, settings.allow_net, settings.do_without)
    return with_answers(access, root)


def open_harness(
    settings: Settings, cwd: Path, deadline: float, progress: Progress, *, may_scope: bool = True
) -> Harness:
    if not settings.test:
        raise BadInput("give the failing command with --test")
    return Harness(
        project_root(cwd),
        cwd,
        settings.test,
        check=settings.check,
        timeout=settings.test_timeout,
        memory_mb=settings.test_memory,
        access=access_of(settings, project_root(cwd)),
        cold=settings.cold,
        may_scope=may_scope,
        deadline=deadline,
        progress=progress,
    )
