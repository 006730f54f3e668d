"""The actions that draw candidates. Each offers what a package of `proposals` can make, at its price."""
