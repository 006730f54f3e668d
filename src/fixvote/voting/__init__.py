"""The tally, and when to stop drawing."""
