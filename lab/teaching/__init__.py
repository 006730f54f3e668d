"""Teaching the embedded model to fix."""
