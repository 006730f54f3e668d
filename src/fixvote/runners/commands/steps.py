"""Splitting a shell command into its steps, so that one can be changed and the rest left as written."""

import re
from dataclasses import dataclass
from pathlib import Path

from fixvote.runners.adapters.arguments import unquoted

_WORD = r"""(?:\$\([^()]*+\)|`[^`]*+`|'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"`\\&|;<>()])++"""
_TOKEN = re.compile(
    rf"(?:[ \t]|\\\n|#[^\n]*+)*+(?:(?P<redirection>\d?[<>]&\d|(?:\d?>>?|&>>?|<) *+{_WORD})"
    rf"|(?P<operator>&&|\|\||\|&|[|&;()\n]|\Z)|(?P<word>{_WORD}))",
    re.DOTALL,
)


@dataclass(frozen=True)
class Step:
    """One program and its arguments."""

    words: tuple[str, ...]  # as written, so that the shell still expands their variables and patterns
    start: int
    end: int
    folder: Path  # where it runs
    depth: int  # the parentheses that are open around it
    is_piped: bool  # its output goes to a file or another program


def steps_of(command: str, folder: Path) -> list[Step]:
    """Empty if the command uses more of the shell's language than is read here."""
    steps: list[Step] = []
    words: list[re.Match[str]] = []
    folders, position, redirections = [folder], 0, list[str]()
    while token := _TOKEN.match(command, position):
        position, operator = token.end(), token["operator"]
        if token["word"]:
            if redirections:
                break
            words.append(token)
        elif token["redirection"]:
            redirections.append(token["redirection"])
        else:
            if texts := tuple(word["word"] for word in words):
                is_piped = operator in ("|", "|&") or not set(redirections) <= {"2>&1"}
                start, end = words[0].start("word"), words[-1].end()
                steps.append(Step(texts, start, end, folders[-1], len(folders) - 1, is_piped))
                if texts[0] == "cd":
                    if re.search(r"[$`~*]", texts[-1]):  # only the shell knows where that leads
                        break
                    folders[-1] /= unquoted(texts[-1])
            words, redirections = [], []
            if operator == "(":
                folders.append(folders[-1])
            elif operator == ")" and len(folders) > 1:
                folders.pop()
            elif not operator:
                return steps
    return []
