"""Comparing methods on bugs whose fixes are known: resumable runs, statistics and the report."""
