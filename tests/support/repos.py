"""Real git repositories for tests."""

import subprocess
from pathlib import Path


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path):
        path.mkdir(parents=True)
        repo = cls(path.resolve())
        repo.git("init", "-q", "-b", "main")
        return repo

    def git(self, *args, stdin=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *identity, *args], cwd=self.path, input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout.decode(errors="replace").strip()

    def write(self, files):
        """Write {path: text or bytes}; None deletes the file."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")
