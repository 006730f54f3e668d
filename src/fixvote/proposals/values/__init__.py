"""Search by value: one run evaluates many expressions, and the best of those that act alike is tried."""
