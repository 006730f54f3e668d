"""How the library tells its caller what is going on. It never prints."""


class Progress:
    """Ignores everything; the command line overrides these methods. Any thread may call them."""

    def note(self, text: str) -> None:
        """One line that the user should read: a fallback, a dropped example, a hint."""

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        """The work now under way. A new label ends the previous step."""


SILENT = Progress()
