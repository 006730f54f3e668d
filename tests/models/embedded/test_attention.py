"""The two ways to attend over a tree, against the definition."""

import pytest
import torch

from fixvote.models.embedded import attention

SHARED, GROUP, KEY_HEADS, WIDTH = 20, 3, 2, 16


def branches(lengths):
    """Tokens that see the shared slots, and each as many scattered slots as its length."""
    owners = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    owners = owners[torch.randperm(len(owners), generator=torch.Generator().manual_seed(0))]
    own = owners == torch.arange(len(lengths))[:, None]
    return torch.cat([torch.ones(len(lengths), SHARED, dtype=torch.bool), own], 1)


def case(sees, size=1.0):
    random = torch.Generator().manual_seed(1)
    queries = size * torch.randn(KEY_HEADS, GROUP * len(sees), WIDTH, generator=random)
    layer = torch.full((2 * KEY_HEADS, sees.shape[1] + 7, WIDTH), torch.nan)  # spare slots hold anything
    used = layer[:, : sees.shape[1]].normal_(generator=random)
    keys, values = used.double().chunk(2)
    scores = (queries.double() @ keys.mT / WIDTH**0.5).masked_fill(~sees.repeat(GROUP, 1), -torch.inf)
    return queries, layer, (scores.softmax(2) @ values).float()


@pytest.mark.parametrize("size", [1.0, 100.0])
def test_picking_and_masking_equal_the_definition(size):
    sees = branches([1, 9, 4, 30])
    queries, layer, expected = case(sees, size)
    for attend in attention.picking(sees, SHARED, GROUP, layer), attention.masking(sees, GROUP, layer):
        attend(-queries, layer)  # a plan serves every layer, so one call must leave nothing for the next
        torch.testing.assert_close(attend(queries, layer), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("lengths", "unused"), [([20] * 30, "masking"), ([20, 20], "picking")])
def test_only_a_wide_tree_is_picked_from(lengths, unused, monkeypatch):
    assert attention._can_pick()
    monkeypatch.delattr(attention, unused)
    sees = branches(lengths)
    queries, layer, expected = case(sees)
    torch.testing.assert_close(attention.plan(sees, GROUP, layer)(queries, layer), expected)


def test_a_torch_without_the_private_kernel_masks(monkeypatch):
    monkeypatch.delattr(torch, "_scaled_dot_product_flash_attention_for_cpu")
    monkeypatch.setattr(attention, "_can_pick", attention._can_pick.__wrapped__)
    sees = branches([20] * 30)
    queries, layer, expected = case(sees)
    torch.testing.assert_close(attention.plan(sees, GROUP, layer)(queries, layer), expected)
