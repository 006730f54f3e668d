"""One adapter for each test tool. To add one, write its file and give it a line in `registry.py`."""
