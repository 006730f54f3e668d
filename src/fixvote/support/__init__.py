"""Git, storage, secrets and progress: nothing about repair."""
