"""Django's command line. The plugin reports and chooses its tests."""

from fixvote.runners.adapters.arguments import BARE
from fixvote.runners.adapters.python.base import PythonRunner


class Django(PythonRunner):
    program = r"(manage\.py|django-admin|-m django) test"
    valued = (
        "-k -p --pattern --settings --tag --exclude-tag --parallel --testrunner --pythonpath -v --verbosity "
        "-t --top-level-directory"
    )
    choosing = f"{BARE} -k -p --pattern"
    stopping = "--failfast"
