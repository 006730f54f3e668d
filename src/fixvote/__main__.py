import sys

# `python -m` puts the user's project first, where one of its modules could hide one that fixvote uses.
if not sys.flags.safe_path:
    del sys.path[0]

from fixvote.cli import main

main()
