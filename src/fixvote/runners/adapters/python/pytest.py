"""pytest. Its options also come from files and variables, so only the plugin can tell what they choose."""

from fixvote.runners.adapters.arguments import Arguments
from fixvote.runners.adapters.python.base import PythonRunner
from fixvote.runners.adapters.runner import Reach


class Pytest(PythonRunner):
    program = r"(python[\d.]* )?-m pytest|pytest"
    only_runs_tests = True
    telltales = r"_?pytest|\S*PYTEST_[A-Z'\"]\S*"

    def widen(self, arguments: Arguments, reach: Reach) -> None:
        return None
