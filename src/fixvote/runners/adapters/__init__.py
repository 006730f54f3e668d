"""One adapter for each test tool. To add one, write a `Runner` and give it a line in `registry.py`."""
