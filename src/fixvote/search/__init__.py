"""The search for a repair: one loop (`loop.py`) that runs small passes over one state."""
