"""The guard: the project's other tests, which a patch must not break."""
