"""The bugs of a study, and the precedents that each of them may see."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fixvote.errors import BadInput
from fixvote.precedents.datasets import read_dataset
from fixvote.precedents.history import ancestry, find_clone
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.rules import MiningRules
from fixvote.precedents.search import Keep, Pool
from fixvote.precedents.store import update_index
from fixvote.proposals.prompt.messages import is_uninformative
from fixvote.proposals.replies import require_one_function
from fixvote.search.resources import open_pool
from fixvote.settings import Settings
from fixvote.source.tokens import code_tokens
from fixvote.support.git import git, project_root
from fixvote.support.progress import Progress


@dataclass(frozen=True)
class Corpus:
    kind: Literal["eval", "backtest"]
    name: str
    bugs: Sequence[Precedent]
    precedents: Sequence[Precedent]  # open to every bug
    history: Sequence[Precedent] = ()  # each open only to the commits that descend from it
    parents: Mapping[str, Sequence[str]] = field(default_factory=dict)
    head: str | None = None
    root: Path | None = None  # the project whose `.env` files hold secrets
    # The first version of the prompt: always chat turns, and tokenised code as the dataset has it.
    first_prompt: bool = False

    def ancestors_fixes(self, commit: str | None) -> list[Precedent]:
        ancestors: set[str] = set()
        waiting = list(self.parents.get(commit or "", ()))
        while waiting:
            if (parent := waiting.pop()) not in ancestors:
                ancestors.add(parent)
                waiting += self.parents.get(parent, ())
        return [past for past in self.history if past.commit in ancestors]

    def hashes(self) -> dict[str, str | None]:
        """Of the rows as they were read, so that a file may be moved or compressed."""
        return {
            "head": self.head,
            "bugs": _hash(self.bugs),
            "precedents": _hash(self.precedents, self.history),
        }


def dataset_corpus(path: Path, settings: Settings, progress: Progress) -> Corpus:
    bugs = read_dataset(path, need_fixed=False)
    if not bugs:
        raise BadInput(f"{path} holds no bugs")
    name, count = Counter(bug.id for bug in bugs).most_common(1)[0]
    if count > 1:
        raise BadInput(f"{path}: {count} bugs have the id {name}; each needs its own")
    for bug in bugs:
        try:
            require_one_function(bug.buggy, bug.language)
        except BadInput as error:
            raise BadInput(f"{path}: {bug.id}: {error}") from None
    precedents = _rows(open_pool(settings, None, progress), bugs)
    return Corpus("eval", path.name, bugs, precedents, root=_work_tree(Path.cwd()))


def history_corpus(repo: Path, settings: Settings, progress: Progress) -> Corpus:
    """A repository's fixes, latest first."""
    rules = MiningRules(settings.fix_pattern, settings.exclude)
    index = update_index(repo, rules, progress)
    bugs = index.precedents()
    if not bugs:
        raise BadInput(f"found no bug fixes in {index.repository}; `fixvote index --json` counts the reasons")
    clone = find_clone(repo)
    commits = set((git(clone.folder, "rev-list", "--all") or b"").decode().split())
    history, others = list(bugs), list[Precedent]()
    for path in settings.precedents:
        rows = _rows(Pool.open(None, [path], rules, progress), bugs)
        known = {(past.buggy, past.fixed) for past in (*history, *others)}
        # A fork, another branch or an export of this project may hold its future.
        related = any(past.commit in commits for past in rows)
        (history if related else others).extend(
            past for past in rows if (past.buggy, past.fixed) not in known
        )
    return Corpus(
        "backtest", clone.folder.name, bugs, others, history, ancestry(clone), index.head, _work_tree(repo)
    )


def _work_tree(folder: Path) -> Path | None:
    root = project_root(folder)
    return root if (root / ".git").exists() else None


def is_right(code: str, bug: Precedent) -> bool:
    """The score: exact match on code tokens."""
    return bool(bug.fixed) and code_tokens(code, bug.language) == code_tokens(bug.fixed, bug.language)


class Guard:
    """Keeps from a bug the precedents that would give its answer away."""

    def __init__(self, corpus: Corpus) -> None:
        self._holders: defaultdict[object, list[Precedent]] = defaultdict(list)
        for past in (*corpus.precedents, *corpus.history):
            # A later fix of the same function shows this one's outcome as its buggy code.
            for mark in (*_marks(past), _code_mark(past.buggy, past.language)):
                self._holders[mark].append(past)

    def keep_for(self, bug: Precedent) -> Keep | None:
        barred = {id(past) for mark in _marks(bug) for past in self._holders.get(mark, ())}
        return (lambda past: id(past) not in barred) if barred else None


def _marks(row: Precedent) -> Iterator[object]:
    yield "id", row.id
    if row.commit:
        yield "commit", row.commit
    if row.fixed:
        yield _code_mark(row.fixed, row.language)
    # Where a dataset names no commits, the message is all that ties one commit's rows together.
    message = " ".join(row.message.split())
    if not is_uninformative(message):
        yield "message", message
    elif message and row.fixed and not row.commit:
        # Many commits say "fix bug", but hardly two that also make the same change.
        before, after = (Counter(code_tokens(code, row.language)) for code in (row.buggy, row.fixed))
        yield "change", message, frozenset((before - after).items()), frozenset((after - before).items())


def _code_mark(code: str, language: str) -> int:
    return hash(code_tokens(code, language))


def _rows(pool: Pool, bugs: Sequence[Precedent]) -> list[Precedent]:
    return [past for language in sorted({bug.language for bug in bugs}) for past in pool.precedents(language)]


def _hash(*groups: Iterable[Precedent]) -> str:
    digest = hashlib.sha256()
    for group in groups:
        for row in group:
            digest.update(
                json.dumps([row.id, row.language, row.buggy, row.fixed, row.message, row.commit]).encode()
            )
    return digest.hexdigest()
