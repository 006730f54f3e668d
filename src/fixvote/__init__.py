"""Fix a bug the way the project's own history would."""
