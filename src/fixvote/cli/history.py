"""The commands about past fixes: index and precedents."""

import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

import click

from fixvote.cli import options
from fixvote.cli.meter import showing_progress
from fixvote.cli.terminal import print_exactly, print_json, say, say_diff
from fixvote.support.git import project_root
from fixvote.support.progress import SILENT
from fixvote.support.text import counted


@click.command()
@click.argument("repo", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--export",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the precedents as a dataset file.",
)
@click.option("--learn", is_flag=True, help="Also learn the edits for replay, which takes longer.")
@options.flags("mining")
@options.as_json
def index(repo: Path, export: Path | None, learn: bool, as_json: bool, **flags: object) -> None:
    """Mine a repository's past fixes, or take in its new commits. `fix` does this by itself."""
    from fixvote.precedents.rules import MiningRules
    from fixvote.precedents.store import update_index
    from fixvote.result import SCHEMA
    from fixvote.source.pending import recover

    with showing_progress() as progress:
        settings = options.settings_from(flags, progress, repo)
        recover(repo.resolve(), progress)
        found = update_index(repo, MiningRules(settings.fix_pattern, settings.exclude), progress)
        if export:
            from fixvote.precedents.datasets import write_dataset

            write_dataset(export, found.precedents())
        if learn:
            from fixvote.proposals.replay.replayer import Replayer
            from fixvote.search.resources import open_pool

            pool = open_pool(settings, repo, SILENT)
            for language in found.languages:
                Replayer(pool, progress).learn(language)
    total = sum(found.languages.values())
    if as_json:
        counts = {
            name: getattr(found, name)
            for name in ("commits", "new_commits", "languages", "skipped", "shallow")
        }
        print_json(
            {"schema": SCHEMA, "head": found.head, "precedents": total, **counts, "notes": progress.notes}
        )
        return
    languages = ", ".join(f"{name} {count:,}" for name, count in found.languages.items())
    print_exactly(
        f"{counted(total, 'precedent')}{f' ({languages})' if languages else ''} "
        f"from {counted(found.commits, 'commit')}, {found.new_commits:,} of them new\n"
    )


@click.command(short_help="Show the past fixes nearest to a function.")
@click.argument("target")
@options.flags("retrieval", "mining")
@options.as_json
def precedents(target: str, as_json: bool, **flags: object) -> None:
    """Show the past fixes nearest to a function, with commit, message and diff."""

    from fixvote.cli.views import code_diff
    from fixvote.precedents.examples import choose_examples
    from fixvote.result import SCHEMA, Citation
    from fixvote.search.resources import open_pool
    from fixvote.source.bug import Bug
    from fixvote.source.pending import recover
    from fixvote.source.targets import resolve_target

    with showing_progress() as progress:
        settings = options.settings_from(flags, progress)
        recover(project_root(Path.cwd()), progress)
        found = resolve_target(target, Path.cwd())
        pool = open_pool(settings, project_root(found.file.path.parent), progress)
        bug = Bug(found.file.language, found.function.code)
        # These are the precedents that `fix` would show a model if its prompt had no budget.
        hits = choose_examples(pool, bug, settings.shots, sys.maxsize, lambda _: 0, progress=progress)
    diffs = [code_diff(hit.precedent.buggy, hit.precedent.fixed) for hit in hits]
    if as_json:
        rows = [asdict(Citation.of(hit)) | {"diff": diff} for hit, diff in zip(hits, diffs, strict=True)]
        print_json({"schema": SCHEMA, "precedents": rows, "notes": progress.notes})
        return
    for number, (hit, diff) in enumerate(zip(hits, diffs, strict=True), 1):
        say(f"{number}. {hit.precedent.id}  score {hit.score:.1f}", "bold", result=True)
        say(textwrap.indent(hit.precedent.message, "   "), "italic", result=True)
        say_diff(diff, "   ", result=True)
        say(result=True)


COMMANDS = (index, precedents)
