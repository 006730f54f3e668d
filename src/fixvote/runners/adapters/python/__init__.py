"""The test tools of Python. A plugin inside the test process chooses their tests and reports on them."""
