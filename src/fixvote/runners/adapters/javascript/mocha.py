"""Mocha, through a reporter. It takes only one, and its own JSON would replace what it prints."""

from collections.abc import Sequence
from pathlib import Path

from fixvote.runners.adapters.arguments import BARE, Arguments
from fixvote.runners.adapters.javascript.base import JavaScriptRunner, full_names, reporter, server
from fixvote.runners.adapters.runner import Reach
from fixvote.runners.reports import Result

_NAMES = "-g --grep -f --fgrep"


class Mocha(JavaScriptRunner):
    program = r"_?mocha(\.js)?"
    installed_as = "mocha"
    valued = (
        f"{_NAMES} -r --require --import --loader --config --package -t --timeout -s --slow -u --ui --file "
        "--extension -n --node-option --ignore --exclude -R --reporter -O --reporter-option "
        "--reporter-options --global --globals --watch-files --watch-ignore"
    )
    choosing = f"{BARE} {_NAMES} -i --invert"
    stopping = "-b --bail"
    going_on = "--no-bail"
    watching = "-w --watch"
    can_serve = True
    settings = r"\.mocharc.*"
    telltales = (
        r"\S*(?i:mocha)\S*|chai|\W(?:describe|it)\W in|typeof it [=!]==? \W(?:function|undefined)\W"
        r"|(?:typeof|global(?:This)?(?: as \w+ \))? \.) (?:describe|beforeEach)|global(?:This)? \. it"
    )

    def reporting(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        if arguments.has("-O --reporter-option --reporter-options"):  # a later step may read what that writes
            return None
        return _reporting_by(arguments, reporter("mocha.cjs", exchange))

    def serving(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        reporter("mocha.cjs", exchange)
        return _reporting_by(arguments, server("mocha.cjs", exchange))

    def select(self, arguments: Arguments, tests: Sequence[Result]) -> Arguments | None:
        # Every file is still loaded, since any of them may hold hooks for all tests.
        return None if arguments.has(_NAMES) else arguments.plus(f"--grep=^{full_names(tests)}")

    def recording(self, arguments: Arguments) -> Arguments | None:
        return arguments

    def widen(self, arguments: Arguments, reach: Reach) -> Arguments:
        return reach.usual + arguments.without(self.choosing)


def _reporting_by(arguments: Arguments, path: Path) -> Arguments:
    """The last one counts, but only among those that are spelt alike."""
    return arguments.plus("-R" if arguments.has("-R") else "--reporter", str(path))
