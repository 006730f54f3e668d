"""Past fixes: mining git, dataset files, the store and BM25 search."""
