"""Sifting candidates quickly: in forks of a test process that is started once, or with a narrower command."""
