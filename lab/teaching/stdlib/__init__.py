"""Python fixes to learn from, made from the standard libraries of the installed Pythons."""
