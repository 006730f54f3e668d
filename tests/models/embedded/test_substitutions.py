"""Any edit of a function's lines can be decoded, wherever the tokenizer puts the ends of lines."""

import numpy as np
import pytest
import tokenizers
from hypothesis import assume, example, given, reject
from hypothesis import strategies as st
from tokenizers import pre_tokenizers

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.substitutions import Original, Substitution
from fixvote.models.embedded.tree import Node
from fixvote.models.protocol import EditRequest
from fixvote.source.edits import Replacement

CLOSING = "\n```"
STATEMENTS = [
    "result = 0",
    "for item in items:",
    "result += item.price * rate + item.fee",
    "result += round(item.price * rate + item.fee)",
    'log("总计", result)',
    'log("总讣", result)',
    "if not items[0]:",
    "items.clear()",
    "return result",
    "return result or None",
    "return [result]",
    "}",
]
LINES = st.builds(lambda depth, text: "    " * depth + text, st.integers(0, 2), st.sampled_from(STATEMENTS))
SPLITS = {
    "line ends start a token": r" ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "line ends close a token": r"[^\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+\n*|\s*\n+|\s+(?!\S)|\s+",
}


@pytest.fixture(scope="module", params=SPLITS)
def checkpoint(request, tmp_path_factory):
    """A tokenizer of SmolLM2's kind, and one of Granite's and Qwen's kind."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    split = pre_tokenizers.Split(tokenizers.Regex(SPLITS[request.param]), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    texts = [f"{line}\n{'    ' * depth}{line}{CLOSING}" for line in STATEMENTS for depth in range(3)]
    trainer = tokenizers.trainers.BpeTrainer(initial_alphabet=as_bytes.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(filter(str.isascii, texts), trainer)
    folder = tmp_path_factory.mktemp("tokenizer")
    tokenizer.save(str(folder / "tokenizer.json"))
    made = Checkpoint(folder)
    assert (":\n" in made.pieces) == ("close" in request.param)
    return made


def test_a_tokenizer_that_puts_a_space_before_a_text_puts_none_before_the_code(tmp_path):
    """It is of Mistral's kind."""
    pieces = ["<0x0A>", "▁", "a", "b", "`", "▁a", "▁b"]
    merges = [("▁", "a"), ("▁", "b")]
    model = tokenizers.models.BPE({text: n for n, text in enumerate(pieces)}, merges, byte_fallback=True)
    tokenizer, decoders = tokenizers.Tokenizer(model), tokenizers.decoders
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    request = EditRequest((), (0,), 0, 0.7, "", "a a", CLOSING, True, ("#",), (), repr)
    original = Original(Checkpoint(tmp_path), request)
    assert [pieces[token] for token in original.tokens] == ["a", "▁a", "<0x0A>", *"```"]
    edits = [Substitution(0, 1, (pieces.index("b"),)), Substitution(1, 2, (pieces.index("▁b"),))]
    assert original.replacements(edits) == (Replacement(0, 1, "b"), Replacement(1, 3, " b"))


def decode(checkpoint, code, fixed):
    """The code that results, and the edits, if a model wants to write `fixed`."""
    original = Original(checkpoint, EditRequest((), (0,), 0, 0.7, "", code, CLOSING, True, ("#",), (), repr))
    wanted, start, edits = checkpoint.encode(fixed + CLOSING), 0, []
    while wanted != original.tokens[start:]:
        same = next(n for n, token in enumerate(wanted) if token != original.tokens[start + n])
        while "\ufffd" in checkpoint.decode(original.tokens[: start + same]):  # within a character
            same -= 1
        if same < 0:  # no edit can begin in the character in which the copy after another one ended
            reject()
        assert np.isfinite(original.priors[start + same])
        script = iter(wanted[same:])
        walk = original.decode(
            Node(0, 0), start + same, [next(script)], lambda _, s=script: next(s), 999, -np.inf
        )
        with pytest.raises(StopIteration) as end:
            chain = next(walk)
            while True:
                chain = walk.send([np.zeros(len(checkpoint.pieces), np.float32)] * len(chain))
        decoded = end.value.value
        edits.append(decoded.edit)
        wanted, start = list(script), decoded.edit.end + decoded.copied
    for change in reversed(original.replacements(edits)):
        code = code[: change.start] + change.text + code[change.end :]
    return code, edits


@given(
    st.lists(LINES, min_size=1, max_size=6), st.integers(0, 6), st.integers(0, 2), st.lists(LINES, max_size=2)
)
@example(["    items.clear()"], 0, 0, ["    return result"])
@example(["    items.clear()", "    return result"], 0, 1, [])
@example(["    result = 0", "    return [result]"], 0, 1, [])
def test_any_edit_of_lines_can_be_produced(checkpoint, body, from_the_end, removed, added):
    end = max(len(body) - from_the_end, 0)
    changed = [*body[: max(end - removed, 0)], *added, *body[end:]]
    assume(changed != body)
    code, fixed = ("\n".join(["def total(items, rate):", *lines]) for lines in (body, changed))
    assert decode(checkpoint, code, fixed)[0] == fixed


def test_a_fence_in_other_tokens_closes_the_reply(checkpoint):
    request = EditRequest(
        (), (0,), 0, 0.7, "", "def f():\n    items.clear()", CLOSING, True, ("#",), (), repr
    )
    original, [line_end], [space] = Original(checkpoint, request), *map(checkpoint.encode, "\n ")
    [two], [three] = map(checkpoint.encode, ("``", "```"))
    assert (original.usual_spelling(line_end, two), original.usual_spelling(space, two)) == (three, two)


@pytest.mark.parametrize(("old", "new"), [(0, 6), (2, 3), (4, 5), (8, 9), (8, 10)])
def test_decoding_stops_soon_after_the_reply_rejoins_the_code(checkpoint, old, new):
    code = "\n    ".join(["def total(items, rate):", *(STATEMENTS[n] for n in (0, 1, 2, 4, 7, 8))])
    fixed = code.replace(STATEMENTS[old], STATEMENTS[new])
    result, [edit] = decode(checkpoint, code, fixed)
    assert result == fixed
    assert len(edit.tokens) <= len(checkpoint.encode(f" {STATEMENTS[new]}\n"))
