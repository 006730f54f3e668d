"""Telling what the code did from what the sandbox, a time limit or a trick did."""
