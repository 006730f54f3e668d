"""Turning a probe that mends the failing tests into a fix, by a condition built from the values seen."""
