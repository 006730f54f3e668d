"""The access that the user has granted: by settings, or by answering the question on a terminal."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.sandbox.policy import Access, Refusal
from fixvote.support.storage import config_folder, write_atomically
from fixvote.support.text import read_text

_VERSION = 1
Answers = dict[str, dict[str, bool]]  # for "write" and for "net", whether each target is allowed


def answers_file() -> Path:
    return config_folder() / "access.json"


def with_answers(access: Access, root: Path) -> Access:
    """What the settings allow, and what the user has allowed for this project when asked."""
    if missing := [path for path in access.write if not os.path.exists(path)]:
        raise BadInput(
            f"--allow-write {missing[0]} does not exist; make it, or name the folder that it will be in"
        )
    answers = _projects().get(str(root), {})
    write, net = ([each for each, yes in answers.get(kind, {}).items() if yes] for kind in ("write", "net"))
    return replace(access, write=(*access.write, *filter(os.path.exists, write)), net=(*access.net, *net))


def is_answered(root: Path, refusal: Refusal) -> bool:
    return refusal.target in _projects().get(str(root), {}).get(refusal.kind, {})


def keep_answer(root: Path, refusals: Iterable[Refusal], allowed: bool) -> None:
    projects = _projects()
    for refusal in refusals:
        projects.setdefault(str(root), {}).setdefault(refusal.kind, {})[refusal.target] = allowed
    answers_file().parent.mkdir(parents=True, exist_ok=True)
    write_atomically(
        answers_file(), json.dumps({"version": _VERSION, "projects": projects}, indent=2).encode()
    )


def _projects() -> dict[str, Answers]:
    try:
        stored = json.loads(read_text(answers_file()))
        if stored["version"] != _VERSION:
            raise BadInput(f"{answers_file()} does not have version {_VERSION}; a newer fixvote may read it")
        return {
            root: {
                kind: {each: yes is True for each, yes in targets.items()}
                for kind, targets in answers.items()
            }
            for root, answers in stored["projects"].items()
        }
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(
            f"cannot read {answers_file()}: {error}; mend it, or delete it to be asked again"
        ) from None
