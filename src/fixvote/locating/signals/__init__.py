"""The signals that score code for how likely it is to hold the fault.

To add one, write a file with a class that has a `scores` method, and put the class in a list below.
"""

from collections.abc import Sequence

from fixvote.locating.signals.branches import Branches
from fixvote.locating.signals.calls import CalledByTest
from fixvote.locating.signals.co_change import ChangesWithTest
from fixvote.locating.signals.file_name import FileNamedLikeTest
from fixvote.locating.signals.name import NamedLikeTest
from fixvote.locating.signals.ochiai import RunByFailingTests
from fixvote.locating.signals.protocol import Signal
from fixvote.locating.signals.ran_last import RanLast
from fixvote.locating.signals.recency import RecentlyChanged
from fixvote.locating.signals.size import Size
from fixvote.locating.signals.stack_trace import InStackTrace
from fixvote.locating.signals.vocabulary import SharesWords

# Reasons are shown in this order. The weights were fitted on real fixes. Those commits are
# all in Python, and say little about stack traces, calls and recency, which are set by judgement.
FOR_FUNCTIONS: Sequence[Signal] = (
    InStackTrace(),
    CalledByTest(),
    RunByFailingTests(),
    RanLast(),
    NamedLikeTest(0.39),
    SharesWords(3.4),
    FileNamedLikeTest(0.9),
    Branches(),
    ChangesWithTest(),
    RecentlyChanged(uncommitted=5, last_commit=0.6),
)
FOR_CONSTANTS: Sequence[Signal] = (
    NamedLikeTest(0.5),
    SharesWords(2),
    FileNamedLikeTest(1),
    Size(),
    ChangesWithTest(),
    RecentlyChanged(uncommitted=99, last_commit=0),
)
