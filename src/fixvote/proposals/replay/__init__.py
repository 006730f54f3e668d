"""Replay: the edits of past fixes, applied to a new bug without a model. Begin with replayer.py."""
