"""The search for a fix. Begin with queue.py, which is the algorithm."""
