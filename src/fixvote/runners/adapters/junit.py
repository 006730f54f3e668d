"""JUnit XML, which Maven and Gradle always write, and many other tools can."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from fixvote.runners.adapters.report_files import report_bytes
from fixvote.runners.reports import Result

_MODULE = re.compile(r"(.+)/(?:target/\w+-reports|build/test-results)/")


def xml_files(top: Path) -> dict[Path, int]:
    """Each XML file with its time, to tell which ones a run writes."""
    found = {}
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in (".git", ".tox", "node_modules", "classes")]
        for path in (Path(folder, name) for name in names if name.endswith(".xml")):
            found[path] = path.lstat().st_mtime_ns
    return found


def read_junit(files: Iterable[Path], top: Path) -> Iterator[Result]:
    for path in sorted(files):
        module = found[1] if (found := _MODULE.match(path.relative_to(top).as_posix())) else ""
        for case in suites_in(path).iter("testcase"):
            # A failure outside any method has no name of its own.
            titles = (case.get("classname", ""), case.get("name") or "initializationError")
            test = f"{module}::" * bool(module) + ".".join(filter(None, titles))
            yield Result(test, *outcome_of(case), group=module, titles=titles)


def suites_in(path: Path) -> ElementTree.Element:
    """Empty if the file is no such report."""
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        if (root := ElementTree.fromstring(report_bytes(path))).tag in ("testsuite", "testsuites"):
            return root
    return ElementTree.Element("testsuites")


def outcome_of(case: ElementTree.Element) -> tuple[str, str]:
    """With the message of a failure."""
    if (fault := next((child for child in case if child.tag in ("failure", "error")), None)) is not None:
        return "failed", (fault.text or "").strip() or fault.get("message", "")
    return "passed" if case.find("skipped") is None else "skipped", ""
