"""How the library tells its caller what is going on. It never prints."""


class Progress:
    """Ignores everything; the command line overrides these methods. Any thread may call them."""

    def note(self, text: str) -> None:
        """One line that the user should read: a fallback, a dropped example, a hint."""

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        """The work now under way. A new label ends the previous step."""

    def show(self, patch: str) -> None:
        """The best patch so far, before its proof."""


class NoteKeeper(Progress):
    """Passes progress on, each note only once, and keeps the notes for the result."""

    def __init__(self, shown: Progress) -> None:
        self.notes: list[str] = []
        self._shown = shown

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self._shown.note(text)

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        self._shown.step(label, done, total, detail)

    def show(self, patch: str) -> None:
        self._shown.show(patch)


SILENT = Progress()
