"""A scripted model that answers with the maintainer's version of whatever it is asked about.

It is served on a loopback port as an OpenAI-style service, so it sees only the prompt.
"""

import ast
import json
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fix_commits import FixCommit

from fixvote.proposals.prompt import fenced
from fixvote.source.indentation import dedent
from fixvote.source.tokens import code_tokens

_ASKED = re.compile(r"^Fix the bug in this .*:\n(`{3,})python\n((?s:.*?))\n\1$", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    """A function, a class, an assignment, or the import of one name."""

    path: str
    owner: str
    name: str
    kind: str
    line: int
    code: str

    @property
    def place(self) -> tuple[str, str, str]:
        return self.path, self.owner, self.name

    @property
    def tokens(self) -> tuple[str, ...]:
        return tuple(code_tokens(self.code, "python"))


class Maintainer:
    def __init__(self, fix: FixCommit, *, whole: bool = False) -> None:
        """With `whole`, it answers every prompt with all of the fix."""
        self._whole = whole
        self.requests: list[tuple[str, str, int]] = []  # each prompt, its answer and the samples asked for
        old: list[Definition] = []
        new: list[Definition] = []
        for path in fix.code_paths:
            for found, text in zip((old, new), fix.versions(path), strict=True):
                found += definitions(text, path)
        places = {definition.place for definition in old}
        self.added = [definition for definition in new if definition.place not in places]
        self.changed: dict[Definition, Definition] = {}
        for before in (definition for definition in old if definition.kind in ("function", "constant")):
            # Overloads and a property's setter share a name, and are paired from the last.
            namesakes = ([d for d in reversed(side) if d.place == before.place] for side in (old, new))
            after = dict(zip(*namesakes, strict=False)).get(before, before)
            if after.tokens != before.tokens:
                self.changed[before] = after

    def answer(self, prompt: str) -> str:
        if self._whole:
            return self._whole_fix()
        asked = _ASKED.findall(prompt)[0][1]
        tokens = tuple(code_tokens(asked, "python"))
        fixed = next((after for before, after in self.changed.items() if before.tokens == tokens), None)
        if fixed is None:
            return f"Nothing is wrong here.\n\n{fenced(asked, 'python')}"
        # Methods and fields stand beside it without their class, as models mostly write them.
        parts = [definition.code for definition in (*self.needs(fixed), fixed)]
        return "Fix the bug.\n\n" + fenced("\n\n\n".join(parts), "python")

    def _whole_fix(self) -> str:
        classes = {new.name for new in self.added if new.kind == "class"}
        blocks = ["Fix the bug."]
        for each in (*self.changed.values(), *self.added):
            if each.kind != "import" and classes.isdisjoint(each.owner.split(".")):
                imports = [
                    need.code for need in self.needs(each, imports_first=True) if need.kind == "import"
                ]
                name = f"{each.owner}.{each.name}".lstrip(".")
                blocks.append(f"{each.path}::{name}\n" + fenced("\n".join([*imports, each.code]), "python"))
        return "\n\n".join(blocks)

    def needs(self, fixed: Definition, *, imports_first: bool = False) -> list[Definition]:
        """What the commit adds and this code uses. Another file's new helper is copied or imported."""
        needed, waiting = set(), [fixed]
        while waiting:
            user = waiting.pop()
            for name in set(re.findall(r"\w+", " ".join(user.tokens))) - {user.name}:
                visible = [
                    definition
                    for definition in self.added
                    if definition.name == name
                    and definition.owner in ("", user.owner)
                    and (definition.kind != "import" or definition.path == user.path)
                ]
                best = min(
                    visible,
                    key=lambda d: ((d.kind == "import") != imports_first, d.path != user.path),
                    default=None,
                )
                if best and best not in needed:
                    needed.add(best)
                    waiting.append(best)
        return sorted(
            needed, key=lambda d: (d.kind != "import", d.path == fixed.path, d.path, d.line, d.name)
        )


def definitions(text: str, path: str) -> Iterator[Definition]:
    return _definitions(ast.parse(text), text.replace("\r\n", "\n").split("\n"), path, "")


def _definitions(parent: ast.AST, lines: Sequence[str], path: str, owner: str) -> Iterator[Definition]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = "import" if isinstance(node, ast.Import) else ast.unparse(node).partition(" import ")[0]
            for alias in node.names if not owner else ():
                code = f"{start.removesuffix('import')} import {ast.unparse(alias)}".strip()
                name = alias.asname or alias.name.partition(".")[0]
                yield Definition(path, owner, name, "import", node.lineno, code)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            kind = "class" if isinstance(node, ast.ClassDef) else "function"
            first = min(part.lineno for part in (node, *node.decorator_list))
            yield Definition(path, owner, node.name, kind, first, _code(node, first, lines))
            inner = _definitions(node, lines, path, f"{owner}.{node.name}".lstrip("."))
            yield from (d for d in inner if kind == "class" or d.kind == "function")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            yield Definition(path, owner, name, "constant", node.lineno, _code(node, node.lineno, lines))
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, lines, path, owner)


def _code(node: ast.stmt, first: int, lines: Sequence[str]) -> str:
    text = "\n".join(lines[first - 1 : node.end_lineno])
    return dedent(text.strip(), text[: len(text) - len(text.lstrip())], "python")


@contextmanager
def serving(maintainer: Maintainer) -> Iterator[list[str]]:
    """Gives the flags that make fixvote ask it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            turns = [turn["content"] for turn in request["messages"]]
            message = {"role": "assistant", "content": (answer := maintainer.answer(turns[-1]))}
            maintainer.requests.append(("\n".join(turns), answer, request.get("n", 1)))
            choices = [
                {"index": index, "message": message, "finish_reason": "stop"}
                for index in range(request.get("n", 1))
            ]
            body = json.dumps({"choices": choices}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/v1"
            yield ["--model", "openai:maintainer", "--base-url", url, "--fresh"]
        finally:
            server.shutdown()
