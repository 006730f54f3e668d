"""Turning what a command printed into a few lines that are the same on every run."""

import re
from collections.abc import Sequence

MAX_CHARACTERS = 600  # about 170 tokens
_MAX_LINE = 200
_MAX_LINE_READ = 2000

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Output is untrusted and can be long, so each pattern must take time linear in its input.
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?m)^Picked up JAVA_TOOL_OPTIONS: .*\n?", ""),
        (r"(?m)^.*(?:Clock skew detected|has modification time \S+ s in the future).*\n?", ""),
        (r"(?: at)? (?<![=,] )0x[0-9a-f]{7,16}(?=>)| \+0x[0-9a-f]+\b", ""),
        (r"\b0x(?:7f|55|56|c0|1[0-9a-f])[0-9a-f]{7,10}\b", "0x..."),
        (r"(?<=\w)@[0-9a-f]{6,8}\b", ""),
        (r" id='\d+'(?=>)|(?<=') \(\d+\)(?= panicked)", ""),
        (r"(?<![\w./-])[\w./-]*/(?:pytest-of-[^/\s]++/pytest-\d+|tmp\w{8}\b|go-build\d+)", "TMP"),
        (r"(?m)(?:,? (?:finished )?in|, Time elapsed:|(?<=\S)\t) ?\d+(?:\.\d+)? ?(?:m?s|sec\w*)\b", ""),
        (r"(?m) \(\d+(?:\.\d+)? ?m?s\)$", ""),
        (
            r"(?m)^[^\w\n]*+(?:duration_ms|Time:|Duration |Start at |Total time:"
            r"|Finished (?:at:|in )).*\n",
            "",
        ),
    )
]
_TELLING = re.compile(
    r"(?i:assert|expect|\bwant\b|\bgot\b|actual|received|panic|\bleft\b|\bright\b|mismatch)"
    r"|\w(?:Error|Exception|Failure)\b|\berror\b|^E  |\.go:\d+: |^[-+] \S|!=="
)
_NOISE = re.compile(
    r"^\W*$|^(?:at |File \"|Traceback|\d+: |note: |goroutine |created by|npm (?:ERR|error))"
    r"|^(?:\[INFO\]|\[WARNING\]|> \S|error: test failed|Node\.js v)"
    r"|^(?:exit status|FAIL\b|ok\b|Compiling |stack|make(?:\[\d+\])?: )"
    r"|^(?:failureType|code|name|operator|generatedMessage|location|type): |Tests run:"
    r"|^\d+ \||^/\S+:\d+$"
    r"|Failed to execute goal|\[Help \d\]|Please refer to|[Rr]e-run Maven|For more information"
)
_FAILURE_STARTS = re.compile(
    r"^(?:--- FAIL|not ok |● |✖ |---- .* ----|\d+\) |Failed \S|FAIL: |ERROR: "
    r"|_{3,} .* _{3,}$|thread '.*panicked)|<<< (?:FAIL|ERR)"
)
_WARNING = re.compile(
    r"^(?:warning(?:\[\w+\])?: .*(?:\n(?: |\d+ +\||\.\.\.|note: |help: ).*)*+"  # rustc, with its excerpt
    r"|\S+\.java:\d+: warning: .*(?:\n.*\n *\^$)?"  # javac
    r"|\S+(?:\d|\d\)): (?:warning\b|note: ).*(?:\n ++\d*+ *+\|.*)*+"  # GCC, Clang, C#, Ruby
    r"|\S+\.py:\d+: \w*Warning: .*|\[WARNING\] .*|In file included from .*)",
    re.MULTILINE,
)


def clean(text: str, folders: Sequence[str]) -> str:
    """Plain text, with paths from the project's root and without timings or addresses."""
    text = _ESCAPES.sub("", text).replace("\r\n", "\n")
    text = "\n".join(line.rpartition("\r")[2][:_MAX_LINE_READ] for line in text.split("\n"))
    text = _CONTROLS.sub("", text)
    for folder in folders:
        text = text.replace(f"file://{folder}/", "").replace(f"{folder}/", "").replace(folder, ".")
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return text


def without_warnings(text: str) -> str:
    """A compiler's warning names a file and a line, as a stack trace does, but is not the failure."""
    return _WARNING.sub("", text)


def telling_lines(text: str) -> list[str]:
    """The lines of any runner's output that say what went wrong in its first failure."""
    lines = [re.sub(r"^\[ERROR\]", "", line).strip() for line in text.split("\n")]
    starts = [number for number, line in enumerate(lines) if _FAILURE_STARTS.search(line)]
    for start, end in (*zip(starts, [*starts[1:], len(lines)], strict=False), (0, len(lines))):
        kept = [line for line in lines[start:end] if not _NOISE.search(line)]
        # A message often begins on the line after the one that announces it.
        chosen = [
            line
            for number, line in enumerate(kept)
            if _TELLING.search(line)
            or (number and kept[number - 1].endswith(":") and _TELLING.search(kept[number - 1]))
        ]
        if chosen:
            return list(dict.fromkeys(chosen))[:8]
    return [line for line in lines if not _NOISE.search(line)][-6:]


def fit(lines: Sequence[str]) -> str:
    """As many of the first lines as the prompt has room for. A long line keeps both of its ends."""
    kept: list[str] = []
    for line in lines:
        if len(line) > _MAX_LINE:
            line = f"{line[: _MAX_LINE // 2 + 20]} ... {line[-_MAX_LINE // 2 + 25 :]}"
        if sum(map(len, kept)) + len(kept) + len(line) > MAX_CHARACTERS:
            break
        kept.append(line)
    return "\n".join(kept)
