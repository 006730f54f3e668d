"""A patch as git holds it, in a commit or in the index, apart from the user's other work in its files."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.patch import Change
from fixvote.source.transplant import Conflict, transplant
from fixvote.support.git import environment_outside_hooks

_LINES_QUOTED = 10


@dataclass(frozen=True)
class Stored:
    """A file in git, without the patch and with it. None stands for no file."""

    name: str
    mode: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class Repository:
    """Runs git with the user's own settings, which their hooks inherit."""

    root: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def run(self, *args: str, stdin: bytes = b"", shielded: bool = False) -> bytes:
        """A shielded command is out of reach of a signal to the process group, so it leaves no lock."""
        # With a pipe here, a hook that reports while it cleans up after Ctrl-C would be killed.
        with tempfile.TemporaryFile() as errors:
            # `subprocess.run` would answer Ctrl-C with SIGKILL, which makes git leave its locks behind.
            with subprocess.Popen(
                ["git", *args],
                cwd=self.root,
                env={**environment_outside_hooks(), **self.variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                process_group=0 if shielded else None,
            ) as process:
                output = process.communicate(stdin)[0]
            if process.returncode:
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip().splitlines()[-_LINES_QUOTED:]
                command = next(word for word in args if word[0] != "-" and "=" not in word)
                raise BadInput(f"`git {command}` failed: {' '.join(said) or f'status {process.returncode}'}")
        return output

    def line(self, *args: str) -> str:
        return os.fsdecode(self.run(*args).rstrip(b"\n"))

    def path(self, name: str) -> Path:
        """Where git keeps a file of its own."""
        return self.root / self.line("rev-parse", "--git-path", name)

    def read(self, name: str, commit: str | None) -> tuple[str, bytes | None]:
        """The mode and content of a file in the commit, or else in the index."""
        listing = ("ls-tree", commit) if commit else ("ls-files", "--stage")
        mode = self.line("--literal-pathspecs", *listing, "--", name).partition(" ")[0]
        return mode, self.run("cat-file", "blob", f"{commit or ':0'}:{name}") if mode else None

    def patched(self, change: Change, commit: str | None) -> Stored:
        """The file of the commit, or else of the index, with the change."""
        name = change.path.resolve().relative_to(self.root.resolve()).as_posix()
        mode, current = self.read(name, commit)
        old, new = self._filtered(name, change.old), self._filtered(name, change.new)
        try:
            return Stored(name, mode or "100644", current, transplant(old, new, current))
        except Conflict:
            why = (
                "changes lines that you have changed too"
                if mode
                else "is in a file that git does not hold yet"
            )
            raise BadInput(
                f"the patch cannot be parted from your uncommitted work in {name}: it {why}; "
                "nothing was committed or applied"
            ) from None

    def stage(self, files: Iterable[Stored]) -> None:
        """Give the index the later content of all these files, in one step."""
        entries = b""
        for file in files:
            blob = self.run("hash-object", "-w", "--stdin", "--no-filters", stdin=file.after or b"").strip()
            mode = "0" if file.after is None else file.mode
            entries += os.fsencode(f"{mode} {blob.decode()}\t{file.name}\0")
        if entries:
            self.run("update-index", "-z", "--index-info", stdin=entries, shielded=True)

    def _filtered(self, name: str, data: bytes | None) -> bytes | None:
        """A file's bytes after git's filters, which convert line ends and encodings."""
        if data is None:
            return None
        blob = self.run("hash-object", "-w", "--stdin", f"--path={name}", stdin=data)
        return self.run("cat-file", "blob", blob.decode().strip())
