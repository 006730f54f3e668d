from fixvote.precedents.precedent import Hit, Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.prompt import build_prompt, prompt_tokens
from fixvote.proposals.shots import fit_examples
from fixvote.source.bug import Bug
from tests.support.fixing import BUGGY
from tests.support.models import Recorder

BUG = Bug("python", BUGGY, hint="off by one")


def past(n):
    return Precedent(
        f"p{n}", "python", f"def f{n}(x):\n    return x + {n}", f"def f{n}(x):\n    return x", f"Fix {n}"
    )


def fitted(bug, budget):
    progress = Recorder()
    shown, hits = fit_examples(
        bug, Pool([]), shots=8, budget=budget, served=False, keep=None, progress=progress
    )
    return build_prompt(shown, hits), progress.notes


def test_triples_come_first_with_the_nearest_last_and_then_the_target():
    system, *turns, question = build_prompt(BUG, [Hit(past(1), 9), Hit(past(2), 5)]).messages
    assert [turn.role for turn in (system, *turns)] == ["system", "user", "assistant", "user", "assistant"]
    assert past(1).buggy in turns[2].content
    assert turns[3].content == f"Fix 1\n\n```python\n{past(1).fixed}\n```"
    assert BUGGY in question.content
    assert "off by one" in question.content


def test_a_prompt_without_messages_has_none():
    messages = build_prompt(BUG, [Hit(past(1), 9)], with_messages=False).messages
    assert messages[2].content.startswith("```")
    assert "commit message" not in messages[0].content


def test_code_that_holds_a_fence_gets_a_longer_one():
    code = 'def f():\n    """```py\n    x\n    ```"""'
    assert f"````python\n{code}\n````" in build_prompt(Bug("python", code), []).messages[-1].content


def test_whole_examples_are_dropped_to_fit_and_a_note_says_so():
    roomy, _ = fitted(BUG, 100_000)
    tight, notes = fitted(BUG, 400)
    assert len(roomy.examples) == 8
    assert 0 < len(tight.examples) < 8
    assert prompt_tokens(tight.messages) <= 400
    assert all(any(hit.precedent.fixed in turn.content for turn in tight.messages) for hit in tight.examples)
    assert notes[0].endswith(f"the starter set adds {len(tight.examples)}")


def test_context_gives_way_but_the_target_and_failure_are_never_cut():
    bug = Bug("python", BUGGY, failure="AssertionError: 3.0", context=("import os", "LIMIT = 1"))
    prompt, _ = fitted(bug, 5)
    assert prompt.examples == ()
    assert BUGGY in prompt.messages[-1].content
    assert "AssertionError: 3.0" in prompt.messages[-1].content
    assert "LIMIT" not in prompt.messages[-1].content
