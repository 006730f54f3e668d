"""Running tests in a scratch copy, and locating the fault."""
