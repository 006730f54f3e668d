"""Containment on Linux. Landlock or bubblewrap walls off the files, and seccomp asks about the rest."""
