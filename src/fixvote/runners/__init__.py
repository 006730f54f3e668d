"""Running the user's tests, and saying what they showed.

`harness.py` is what the rest of fixvote uses. It makes each run on a `workbench.py`, which takes a
`request.py` and gives `reports.py`.

adapters/  all that is known about each test tool
commands/  finding a tool in the user's command, and giving it other arguments
checks/    whether a failure or a pass is the code's own doing
trials/    trying many candidates quickly
"""
