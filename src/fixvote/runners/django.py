"""Django's command line. The probe reports and chooses its tests."""

from fixvote.runners.arguments import BARE
from fixvote.runners.runner import Runner


class Django(Runner):
    program = r"(manage\.py|django-admin|-m django) test"
    valued = (
        "-k -p --pattern --settings --tag --exclude-tag --parallel --testrunner --pythonpath -v --verbosity "
        "-t --top-level-directory"
    )
    choosing = f"{BARE} -k -p --pattern"
    stopping = "--failfast"
