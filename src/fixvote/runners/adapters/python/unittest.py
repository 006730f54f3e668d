"""unittest's command line. The plugin reports and chooses its tests."""

import re

from fixvote.runners.adapters.arguments import BARE, Arguments
from fixvote.runners.adapters.python.base import PythonRunner
from fixvote.runners.adapters.runner import Reach

_START = "-s --start-directory"


class Unittest(PythonRunner):
    program = r"(python[\d.]* )?-m unittest"
    valued = f"-k -p --pattern {_START} -t --top-level-directory"
    choosing = f"{BARE} -k -p --pattern"
    stopping = "-f --failfast"
    only_runs_tests = True
    telltales = "_?unittest"

    def widen(self, arguments: Arguments, reach: Reach) -> Arguments:
        wider = Arguments().plus("discover") + arguments.without(self.choosing)
        # unittest does not look in a folder that is no package, unless it starts there.
        top = next((re.split(r"[./]", label)[0] for label in _labels(arguments)), "")
        is_plain = top and (reach.folder / top).is_dir() and not (reach.folder / top / "__init__.py").exists()
        return wider.plus("-s", top) if is_plain and not wider.has(_START) else wider

    def is_narrow(self, arguments: Arguments, reach: Reach) -> bool:
        return bool(_labels(arguments)) or super().is_narrow(arguments.without(BARE), reach)


def _labels(arguments: Arguments) -> list[str]:
    return [label for label in arguments.values(BARE) if label != "discover"]
