"""Finding where a shell command starts a test tool, and giving that tool other arguments."""
