"""What a reviewer would question in a patch that passes, and the ways in which a patch games a test."""
