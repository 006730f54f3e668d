"""Source code: languages, functions, vote keys, splicing and diffs."""
