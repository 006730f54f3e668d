"""BM25, the pool, and the choice of examples."""

import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from fixvote.errors import BadInput
from fixvote.precedents.bm25 import Bm25
from fixvote.precedents.datasets import write_dataset
from fixvote.precedents.examples import choose_examples
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.precedents.starter import starter_precedents
from fixvote.source.bug import Bug
from fixvote.source.languages import LANGUAGES
from fixvote.source.tokens import code_tokens, parses
from fixvote.support.storage import cache_folder
from tests.precedents.helpers import Notes, fix, function, mined
from tests.support.repos import Repo

PYTHON = [replace(past, origin="dataset") for past in starter_precedents("python")]


def generated(count):
    rng, names = random.Random(0), [f"n{n}" for n in range(60)]
    bodies = (" + ".join(rng.choices(names, k=rng.randint(1, 30))) for _ in range(count))
    return [
        Precedent(str(n), "python", f"def f():\n    return {body}", "pass") for n, body in enumerate(bodies)
    ]


def ids(hits):
    return [hit.precedent.id for hit in hits]


def lucene_scores(query, documents):
    holders = Counter(token for document in documents for token in set(document))
    average = sum(map(len, documents)) / len(documents)
    for document in documents:
        counts, damping = Counter(document), 1.5 * (0.25 + 0.75 * len(document) / average)
        yield sum(
            math.log((len(documents) + 1) / (holders[token] + 0.5))
            * counts[token]
            / (counts[token] + damping)
            for token in query
        )


def test_scores_are_those_of_lucenes_formula_on_every_code_token():
    precedents = PYTHON + generated(200)
    documents, pool = [code_tokens(past.buggy, "python") for past in precedents], Pool(precedents)
    for query in precedents[::10]:
        code = query.buggy + " + unseen"
        expected = list(lucene_scores(code_tokens(code, "python"), documents))
        hits = pool.nearest(code, "python", 1000)
        found = {hit.precedent: hit.score for hit in hits}
        assert [found[past] for past in precedents] == pytest.approx(expected, rel=1e-4)
        assert [hit.score for hit in hits] == sorted(found.values(), reverse=True)
        assert pool.nearest(code, "python", 5) == hits[:5]


def test_code_with_no_token_in_common_still_gets_precedents():
    for code in ("unseen", ""):
        assert [hit.score for hit in Pool(PYTHON).nearest(code, "python", 2)] == [0, 0]


def test_ties_keep_the_pools_order_and_keep_reaches_far():
    pool = Pool(Precedent(str(n), "python", function(), "pass") for n in range(90))
    assert ids(pool.nearest(function(), "python", 3)) == ["0", "1", "2"]
    pool = Pool(generated(2000))
    everything = pool.nearest("n1 + n2", "python", 2000)
    last = {hit.precedent for hit in everything[-9:]}
    assert pool.nearest("n1 + n2", "python", 8, last.__contains__) == everything[-9:-1]
    assert pool.nearest("n1", "java", 8) == []


def test_the_search_index_is_cached_and_repaired(monkeypatch):
    precedents = generated(150)
    expected = Pool(precedents).nearest("n1 + n2", "python", 8)
    with monkeypatch.context() as patch:
        patch.delattr(Bm25, "build")
        assert Pool(precedents).nearest("n1 + n2", "python", 8) == expected
    [file] = cache_folder("search").iterdir()
    data = file.read_bytes()
    for damaged in (b"", data[:500], data[:3000] + b"\xff" * 99 + data[3099:]):
        file.write_bytes(damaged)
        assert Pool(precedents).nearest("n1 + n2", "python", 8) == expected
    changed = [replace(precedents[0], buggy="n1 + n2"), *precedents[1:]]
    assert Pool(changed).fingerprint("python") != Pool(precedents).fingerprint("python")
    assert ids(Pool(changed).nearest("n1 + n2", "python", 1)) == ["0"]


def test_a_pool_joins_repositories_and_files_without_repeats(repo, tmp_path):
    other = Repo.create(tmp_path / "other")
    own, foreign = fix(repo, "a"), fix(other, "b")
    write_dataset(tmp_path / "more.jsonl", [*mined(repo.path), PYTHON[0]])
    pool = Pool.open(repo.path, [other.path, tmp_path / "more.jsonl"])
    assert [past.commit for past in pool.precedents("python")] == [own, foreign, None]
    for bad in (tmp_path, tmp_path / "absent.jsonl"):
        with pytest.raises(BadInput):
            Pool.open(repo.path, [bad])


@pytest.mark.parametrize(("folder", "note"), [("", "not a git repository"), ("project", "no commits")])
def test_starters_fill_in_for_no_history(repo, tmp_path, folder, note):
    notes = Notes()
    pool = Pool.open(tmp_path / folder, progress=notes)
    hits = choose_examples(pool, Bug("python", function()), 8, 1000, lambda past: 1, progress=notes)
    assert [hit.precedent.origin for hit in hits] == ["starter"] * 8
    assert note in notes.notes[0]
    assert "starter set adds 8" in notes.notes[1]


def test_near_duplicates_do_not_fill_the_places():
    twins = [
        replace(
            PYTHON[4],
            id=f"twin{n}",
            buggy=PYTHON[4].buggy.replace("cheapest", f"f{n}"),
            fixed=PYTHON[4].fixed.replace("cheapest", f"f{n}"),
        )
        for n in range(99)
    ]
    pool, bug = Pool(twins + PYTHON[5:]), Bug("python", PYTHON[4].buggy)
    assert all(name.startswith("twin") for name in ids(pool.nearest(bug.code, "python", 8)))
    hits = choose_examples(pool, bug, 8, 1000, lambda past: 1)
    assert [name for name in ids(hits) if name.startswith("twin")] == ["twin0"]
    assert [hit.precedent.origin for hit in hits] == ["dataset"] * 8


def test_a_tight_budget_prefers_short_precedents():
    pool, bug, notes = Pool(PYTHON), Bug("python", function()), Notes()
    nearest = pool.nearest(bug.code, "python", 9)
    assert choose_examples(pool, bug, 8, 80, lambda past: 10, progress=notes) == nearest[:8]
    assert notes.notes == []
    hits = choose_examples(
        pool, bug, 8, 80, lambda past: 70 if past == nearest[1].precedent else 10, None, notes
    )
    assert hits == nearest[:1] + nearest[2:]
    assert "left out 1 of the 8" in notes.notes[0]
    assert choose_examples(pool, bug, 8, 9, lambda past: 10) == []
    assert choose_examples(pool, bug, 0, 80, lambda past: 10) == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_starter_set_is_sound(language):
    starters = starter_precedents(language)
    assert len({past.id for past in starters}) == len(starters) >= 8
    for past in starters:
        assert parses(past.buggy, language) and parses(past.fixed, language), past.id
        assert code_tokens(past.buggy, language) != code_tokens(past.fixed, language), past.id
