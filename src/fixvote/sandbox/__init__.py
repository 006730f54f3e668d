"""Where a run happens, and what it may touch: the scratch copy, containment, processes and limits."""
