"""Fronts for pytest, coding agents and CI. Each runs the command line, so their errors are the same."""
