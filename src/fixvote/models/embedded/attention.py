"""Attention over a cache that holds a tree, planned once for all the layers of a pass.

Queries are indexed by key head and row: the heads that share keys become rows of one product, so that the
cache is read once for them all. A layer's cache has its key heads and then its value heads, each by slot.
"""

import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

Attend = Callable[[Tensor, Tensor], Tensor]

# In slots that are masked: the cost of picking one out, and of picking at all.
_PICK_COST = 8
_SETUP_COST = 4000


def plan(sees: Tensor, group: int, layer: Tensor) -> Attend:
    """The cheaper way for tokens that see these slots of caches like `layer`, with `group` heads to a key."""
    shared = int(sees.all(0).cumprod(0).sum())
    own = sees[:, shared:]
    pays = shared and _SETUP_COST + _PICK_COST * own.sum() < own.numel()
    if pays and layer.device.type == "cpu" and _can_pick():
        return picking(sees, shared, group, layer)
    return masking(sees, group, layer)


def masking(sees: Tensor, group: int, layer: Tensor) -> Attend:
    """Every token meets every slot, and a mask drops those that it does not see."""
    end = sees.shape[1]
    mask = torch.where(sees, 0.0, -torch.inf).to(layer).repeat(group, 1)

    def attend(queries: Tensor, slots: Tensor) -> Tensor:
        keys, values = slots[None, :, :end].chunk(2, 1)
        return functional.scaled_dot_product_attention(queries[None], keys, values, mask)[0]

    return attend


def picking(sees: Tensor, shared: int, group: int, layer: Tensor) -> Attend:
    """All tokens meet the first `shared` slots together, and then each meets its own branch alone."""
    heads, room, width = len(layer) // 2, *layer.shape[1:]
    own = sees[:, shared:]
    lengths = own.sum(1).repeat(heads * group)
    ends = functional.pad(lengths.cumsum(0), (1, 0))
    seen = own.nonzero()[:, 1].repeat(group) + shared
    picked = (seen + room * torch.arange(heads)[:, None]).flatten()
    with warnings.catch_warnings(action="ignore"):  # torch calls its sparse tensors a beta
        pairs = torch.sparse_csr_tensor(ends, picked, torch.zeros(len(picked)), (len(lengths), heads * room))
    # A row of scores holds a branch's, then padding, and last one that stands for all the shared slots.
    filled = torch.arange(int(lengths.max()) + 1) < lengths[:, None]
    places = filled.flatten().nonzero()[:, 0]
    scores = torch.full(filled.shape, -torch.inf)

    def attend(queries: Tensor, slots: Tensor) -> Tensor:
        keys, values = slots[None, :, :shared].chunk(2, 1)
        common, log_total = torch._scaled_dot_product_flash_attention_for_cpu(queries[None], keys, values)
        keys, values = slots.view(2, -1, width)
        products = torch.sparse.sampled_addmm(pairs, queries.reshape(-1, width), keys.T, alpha=width**-0.5)
        scores.view(-1).index_copy_(0, places, products.values())
        scores[:, -1] = log_total.flatten()
        weights = scores.softmax(1)
        mixed = functional.embedding_bag(
            picked, values, ends[:-1], mode="sum", per_sample_weights=weights.take(places)
        )
        return mixed.view(queries.shape).addcmul_(common[0], weights[:, -1].view(heads, -1, 1))

    return attend


@cache
def _can_pick() -> bool:
    """Whether this torch has the kernels: one of them is private."""
    sees = torch.tensor([[True, True, False], [True, False, True]])
    numbers = torch.randn(3, 3, 8, generator=torch.Generator().manual_seed(0))
    queries, layer = numbers[:1, :2], numbers[1:]
    try:
        result = picking(sees, 1, 1, layer)(queries, layer)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return torch.allclose(result, masking(sees, 1, layer)(queries, layer), atol=1e-4)
