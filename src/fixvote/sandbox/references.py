"""Reading which paths outside a project its commands and files name: build output, and dependencies."""

import glob
import os
import re
import tempfile
from collections.abc import Iterator

from fixvote.sandbox.folders import CONFIGURED_BUILD, is_inside, read_start
from fixvote.sandbox.footprint import Footprint

# Build tools look for these in every folder above the project.
FOUND_UPWARDS = (
    *("rust-toolchain", "rust-toolchain.toml", "node_modules", ".nvmrc", ".node-version", "package.json"),
    *(".venv", ".python-version", "pyproject.toml", "setup.cfg", "tox.ini"),
    *("Directory.Build.props", "Directory.Build.targets", "Directory.Packages.props", "global.json"),
    *(".ruby-version", ".tool-versions", ".editorconfig"),
)
_BUILD_FILES = (
    r"(?:GNU)?[Mm]akefile[\w.]*|[Jj]ustfile|Taskfile\.ya?ml|Rakefile|CMakeLists\.txt|CMake\w*Presets\.json"
    r"|build\.xml|package\.json|tsconfig[\w.-]*\.json|tox\.ini|pyproject\.toml|setup\.cfg|noxfile\.py|\.env"
    r"|[^/]*\.(?:mk|cmake|sbt|props|targets|(?:cs|fs|vb)proj|sh|config\.[cm]?[jt]s)"
)
_TEST_DATA = re.compile(r"(?:^|/)(?:_*fixtures?_*|test_?data|resources)/")
_OTHER_CONFIGURATION = (".toml", ".json", ".xml", ".ini", ".cfg", ".yml", ".yaml", ".txt", ".mod", ".work")
_OUTPUT_SETTING = re.compile(
    r"""
    (?: (?: (?<![A-Za-z]) | (?<=[a-z])(?=[A-Z]) | (?<=-D) )
        (?i: (?:target|build|out|output|obj|objects?|dist|artifacts?) [-_.]? (?:directory|dir|path|root|base)
           | binary_?dir | tox_?work_?dir | \bwork_dir | --envdir | (?<=<)directory | (?-i:GOBIN)
           | \b(?:target|build|out|output|obj|dist) (?=[ \t]{0,40}[?:]?=) )
      | --(?:build|output|out) | (?<!\S)-o | \bjavac\b[^\n;&|]{0,200}?[ ]-d
      | \bcmake\b[^\n;&|]{0,200}?[ ]-B | \btox\b[^\n;&|]{0,200}?--workdir )
    ["']? (?::PATH)? [ \t]{0,40} (?:[?:]?= | [:>] | \.set\()? [ \t]{0,40} (?:(?:new[ ])?[fF]ile\()?
    (?: \\?" ([^"\\\n]{1,500}) | ' ([^'\n]{1,500}) | ((?:\$\(\w+\) | [^\s"'`<>;,&|()\\]){1,500}) )
    """,
    re.VERBOSE,
)
# A variable, as the shell, make, Maven, Gradle, MSBuild, CMake, tox or Cargo writes it.
_LEADING_VARIABLE = re.compile(r"(~|\$\w+|(?:\$(?:env|ENV)?[{(]|\{)[\w.:-]+[})])(?=/|$)")
_ABSOLUTE = re.compile(r"(?<![\w./)}-])/[\w.@+/-]+")
_CLIMBING = re.compile(r"\.\.[/\\][\w.@+/\\-]*")
_COMPUTED = re.compile(r"""(?:\.\.["']|parent|Parent|dirname)[^\n]{0,120}""")
_QUOTED_NAME = re.compile(r"""["']/?(\w[\w.-]*)["'/]""")
_HOME_WORDS = ("home", "Home", "HOME", "~/", "expanduser", "XDG_", "appdirs", "platformdirs")
_NAME_IN_A_PATH = re.compile(r"""["'`/]\.?(\w[\w.-]{0,80})(?=["'`/])""")


def is_build_file(name: str, tools: Footprint) -> bool:
    """Whether a file can say where build output goes. Test data that looks like such a file does not."""
    names = "|".join((_BUILD_FILES, *tools.build_files))
    return bool(re.search(f"(?:^|/)(?:{names})$", name)) and not _TEST_DATA.search(name)


def is_configuration(name: str, tools: Footprint) -> bool:
    return name.endswith(_OTHER_CONFIGURATION) or is_build_file(name, tools)


def outputs(text: str, folder: str, tools: Footprint) -> Iterator[tuple[str | None, str]]:
    """Where a command or build file in `folder` sends its output: each path as written, and as it resolves.

    A relative path needs no rewriting in the copy, and has None for its written form.
    """
    for found in _OUTPUT_SETTING.finditer(text):
        written = (found[1] or found[2] or found[3]).strip("\"'").rstrip("/")
        variable = _LEADING_VARIABLE.match(written)
        rest = written[variable.end() :] if variable else written
        start = _value_of(variable[0], tools) if variable else ""
        if os.path.isabs(start) or (not variable and os.path.isabs(rest)):
            yield written, start + rest
        elif rest.startswith(("../", "/../")):  # an unknown variable usually stands for the file's own folder
            yield None, os.path.normpath(f"{folder}/{rest}")


def configured_builds(text: str, root: str) -> Iterator[str]:
    """The CMake and Ninja folders of the project at `root` that a command names, as in `make -C FOLDER`."""
    for path in set(_ABSOLUTE.findall(text)):
        for folder in (path.rstrip("/"), os.path.dirname(path)):
            if any(root in read_start(f"{folder}/{name}") for name in CONFIGURED_BUILD):
                yield folder


def dependencies(text: str, path: str, tools: Footprint, *, cwd: str, root: str) -> Iterator[str]:
    """The paths that the file at `path` may mean by `../lib` and the like. They need not exist."""
    folder = os.path.dirname(path)
    for written in set(_CLIMBING.findall(text)):
        written = written.replace("\\", "/")
        # An import starts from the file's folder, and a path that is opened from the current one.
        imported, opened = (os.path.normpath(f"{start}/{written}") for start in (folder, cwd))
        yield imported
        if os.path.lexists(opened) and not glob.glob(f"{glob.escape(imported)}*"):
            yield opened
    # Code may build the path, as in `Path(__file__).parents[2] / "lib"`.
    for name in {name for line in _COMPUTED.findall(text) for name in _QUOTED_NAME.findall(line)}:
        beside = os.path.join(os.path.dirname(root), name)
        if os.path.isdir(beside) and not any(os.path.exists(f"{own}/{name}") for own in (folder, root)):
            yield beside
    # A workspace above the project does not load unless all of its members are there.
    if os.path.basename(path) in tools.workspaces and not is_inside(path, root):
        for member in set(re.findall(r"(?<![\w/*-])\w[\w.-]*(?:/\*|/\w[\w.-]*)*", text.replace("./", " "))):
            yield from map(os.path.normpath, glob.glob(f"{glob.escape(folder)}/{member}/"))


def names_near_home(text: str) -> set[str]:
    """The quoted names in a text that speaks of the home folder."""
    return set(_NAME_IN_A_PATH.findall(text)) if any(word in text for word in _HOME_WORDS) else set()


def _value_of(variable: str, tools: Footprint) -> str:
    name = re.sub(r"^\$(?:env|ENV)?[{(](?:env\.)?|^\{(?:env:)?|^\$|[})]$", "", variable)
    if name in ("~", "user.home", "homedir"):
        return os.path.expanduser("~")
    known = {**dict(tools.homes), "java.io.tmpdir": tempfile.gettempdir(), "PWD": ""}
    return known.get(name, os.environ.get(name, ""))
