"""Proposals: the prompt, drawing samples and reading replies."""
