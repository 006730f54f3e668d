"""The bugs that fixvote is tuned and measured on, and the commands that run them. It is not in the wheel."""
