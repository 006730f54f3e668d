"""How much is done and kept at once, from the network's pace and the device's memory.

These change how soon a sample comes, and never which. In int8, the make-up of a pass could change a sample,
so fast mode and the search for a gap's text keep to passes of fixed sizes.
"""

from dataclasses import dataclass

from fixvote.models.embedded.architecture import Architecture
from fixvote.models.pace import Pace

_FULL = 5  # a pass is full once its tokens cost this many times what the pass itself does
_SMALLEST_PASS, _LARGEST_PASS = 32, 512  # each token of a pass has a row of logits, of about half a MB
# Shares of the memory that the weights leave. Most of it belongs to the user's tests.
_KEPT_SHARE, _BUSY_SHARE = 1 / 16, 1 / 8


@dataclass(frozen=True)
class Limits:
    pass_cost: float  # the price of one more pass, in tokens
    full_pass: int  # a larger one would gain little
    live_tokens: int  # of the replies that are being written to one prompt
    kept_bytes: int  # for the prompts that may be asked again
    busy_bytes: int  # for those that are being answered


def limits_for(pace: Pace, shape: Architecture, size: int, spare_bytes: int) -> Limits:
    """`size` is that of the weights, in numbers."""
    busy_bytes = int(spare_bytes * _BUSY_SHARE)
    # A token attends over the slots of all the replies. With this many, that costs as much as the weights do.
    costly_slots = size // (2 * shape.layers * shape.heads * shape.head_width)
    return Limits(
        pass_cost=pace.pass_cost,
        full_pass=min(max(round(_FULL * pace.pass_cost), _SMALLEST_PASS), _LARGEST_PASS),
        live_tokens=min(costly_slots, busy_bytes // shape.slot_bytes),
        kept_bytes=int(spare_bytes * _KEPT_SHARE),
        busy_bytes=busy_bytes,
    )
