"""Copying a project, and what it uses outside its own folder, to the same paths under another folder.

Sources and build outputs are copied, and installed dependencies are linked.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.sandbox import folders, references
from fixvote.sandbox.copying import copy_file, replace_paths, rewrite_paths
from fixvote.sandbox.folders import is_inside
from fixvote.sandbox.footprint import Footprint
from fixvote.source.languages import language_of
from fixvote.source.untracked import holds_tracked_code, too_much_to_copy
from fixvote.support.git import git


@dataclass
class Inventory:
    """Where everything went, by paths from the root."""

    sources: list[str] = field(default_factory=list)  # the project's files that git does not ignore
    folders: list[str] = field(default_factory=list)  # the project's folders that git does not ignore
    dependencies: list[str] = field(default_factory=list)  # installed packages, which are never patched
    large: list[str] = field(default_factory=list)  # linked because of their size


class Mirror:
    """The copy of `/a/b` is `top/a/b`, so a relative path that leaves the project stays under `top`."""

    def __init__(
        self,
        root: Path,
        top: Path,
        avoid: Collection[Path],
        tools: Footprint,
        check_time: Callable[[], object],
    ) -> None:
        self.root, self.top, self.tools = str(root), str(top), tools
        self.left_out = folders.LEFT_OUT.union(tools.remade)
        self.package_caches = folders.NODE_CACHES.union(tools.package_caches)
        self.inventory = Inventory()
        self.builds: set[str] = set()  # the user's folders of build output or packages that were copied
        self.linked_packages: set[str] = set()  # each `node_modules` whose packages are links
        self.home_names = {root.name}  # what the project may call its own files in the home folder
        self._avoid, self._check_time = set(map(str, avoid)), check_time
        listing = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        self._ignored = {str(root / os.fsdecode(name)) for name in (listing or b"").split(b"\0") if name}
        self._data = too_much_to_copy(root, folders.MAX_FILES, folders.MAX_BYTES)
        self._is_large = functools.cache(functools.partial(folders.is_large, left_out=self.left_out))
        self._present: set[str] = set()  # paths that were copied or linked, with all that they hold
        # From each path, as it may be written, to the one to use in the copy. Some stay as they are.
        self._moves = {path: path for path in (self.top, f"{root}/.tox", f"{root}/.nox")}
        self._files: list[str] = []  # to be copied
        self._unread: list[str] = []  # files that may name further paths
        self._named: set[str] = set()  # paths that something names, and that may be missing from the copy
        self._outputs: set[str] = set()  # build folders that links lead to
        self._symlinks: list[str] = []
        self._configured: list[str] = []  # the build folders of CMake and Ninja
        self._build_files: set[str] = set()
        self._other_texts: set[str] = set()
        self._built: dict[str, str] = {}  # the moves of output that the user has already built outside

    def build(self, cwd: Path, commands: Sequence[str]) -> None:
        """Copy the project, then whatever the commands, the environment and the copied files name."""
        self._cwd = os.path.realpath(cwd)
        self._add(self.root)
        self._moves |= dict.fromkeys(_spellings(self.root, cwd), self.top + self.root)
        for command in commands:
            self._follow(command, f"{self._cwd}/", builds_in=self._cwd)
        for name, value in os.environ.items():
            self._follow(f"{name}='{value}'", f"{self._cwd}/", builds_in=self._cwd)
        for path in self.tools.outputs:
            self._add_output(path, path)
        while self._unread or self._named or self._outputs:
            # All files are read first, so that a folder is known to be output before it is copied.
            while self._unread:
                self._read(self._unread.pop())
            while self._outputs:
                self._add(self._outputs.pop(), is_output=True)
            named, self._named = self._named, set()
            for path in sorted(named):
                self._add_dependency(path)
        self._copy_files()
        for path in (*self._build_files, *self._other_texts):
            rewrite_paths(self.top + path, self._moves_in(path))
        for folder in self._configured:
            self._relocate(folder)
        self._copy_symlinks()

    def copy_packages(self, folder: str) -> None:
        """Put a copy in the place of a `node_modules` whose packages were linked."""
        self.linked_packages.remove(folder)
        folders.remove(self.top + folder)
        self.builds.add(folder)
        self._folder(folder, ignored=True, is_output=False)
        self._copy_files()
        self._copy_symlinks()

    def _copy_files(self) -> None:
        files, self._files = list(dict.fromkeys(self._files)), []
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            list(pool.map(self._copy, (files[at : at + 100] for at in range(0, len(files), 100))))

    def _copy_symlinks(self) -> None:
        while self._symlinks:
            self._copy_symlink(self._symlinks.pop())

    def moved(self, text: str) -> str:
        """The text with each path that has a copy changed to that copy."""
        return replace_paths(text, self._moves)

    def adapted(self, name: str, data: bytes) -> bytes:
        """What the copy holds for a version of a project's file. Only paths in it may differ."""
        return os.fsencode(replace_paths(os.fsdecode(data), self._moves_in(os.path.join(self.root, name))))

    def restore(self, path: str) -> None:
        """Copy one of the user's files again."""
        copy_file(path, self.top + path)
        is_configured = any(is_inside(path, folder) for folder in self._configured)
        rewrite_paths(self.top + path, self._moves if is_configured else self._moves_in(path))

    def is_ignored(self, path: str) -> bool:
        """Whether git ignores one of the project's paths."""
        return _is_under(path, self._ignored)

    def _moves_in(self, path: str) -> Mapping[str, str]:
        if path in self._build_files:
            # A root such as `/app` cannot be told from the end of a longer path, or from a part of a URL.
            return {old: new for old, new in self._moves.items() if old != self.root or old.count("/") > 1}
        # A test that names the built program must run the candidate's.
        return self._built if path in self._other_texts else {}

    def _read(self, path: str) -> None:
        self._check_time()
        folder = None
        if references.is_build_file(path.removeprefix(f"{self.root}/"), self.tools):
            self._build_files.add(path)
            folder = os.path.dirname(path)
            if os.path.basename(folder) in self.tools.settings_folders:
                folder = os.path.dirname(folder)
        else:
            self._other_texts.add(path)
        self._follow(text := folders.read_start(path), path, builds_in=folder)
        self.home_names |= references.names_near_home(text)

    def _follow(self, text: str, path: str, *, builds_in: str | None) -> None:
        """Note what the text at `path` depends on. If it describes a build in a folder, move the output."""
        self._named.update(references.dependencies(text, path, self.tools, cwd=self._cwd, root=self.root))
        if builds_in:
            for written, output in references.outputs(text, builds_in, self.tools):
                self._add_output(written, output)
            for output in references.configured_builds(text, self.root):
                self._add_output(output, output)

    def _add_output(self, written: str | None, path: str) -> None:
        real = os.path.realpath(path)
        # In a web project, `/images` is more likely a part of a URL than a folder.
        if self._is_shared(real) or not os.path.exists("/".join(real.split("/")[:2])):
            return
        if written:
            self._moves[written] = self._moves[path] = self.top + real
            if os.path.exists(real) and not is_inside(real, self.root):
                self._built[path] = self.top + real
        self._add(real, is_output=True)

    def _add_dependency(self, path: str) -> None:
        """Copy all of the neighbouring folder that holds `path`, or if that is large, a smaller part."""
        if _is_under(path, self._present):
            return
        for part in map(str, (*reversed(Path(path).parents), path)):
            if not os.path.lexists(part):
                return
            if is_inside(self.root, part):
                continue
            is_whole = part == path or os.path.islink(part) or folders.is_environment(part)
            # A hidden folder may hold private files, so only what is named in it is copied.
            is_partial = os.path.basename(part).startswith(".") or self._is_shared(part)
            if is_whole or not (is_partial or self._is_large(part, with_builds=False)):
                self._add(part)
                return

    def _add(self, path: str, *, is_output: bool = False) -> None:
        """Copy a file or folder that is not there yet, and ask for the settings that tools seek above it."""
        if _is_under(path, self._present) or any(is_inside(path, folder) for folder in self._avoid):
            return
        os.makedirs(self.top + os.path.dirname(path), exist_ok=True)
        if path == self.root:
            self._folder(path, ignored=False, is_output=False)
        elif os.path.islink(path) and not self._holds_build_settings(path):
            self._symlink(path)
        elif self._is_shared(path):
            if os.path.isfile(path):  # through a link to a folder such as /tmp, a build could leave the copy
                self._link(path)
            return
        elif os.path.isfile(path):
            self._file(path, ignored=is_output)
        elif os.path.isdir(path):
            self._subfolder(path, ignored=is_output, limited=True, is_output=is_output)
        self._present.add(path)
        self._moves.setdefault(path, self.top + path)
        if is_output and not is_inside(path, self.root):
            self.builds.add(path)
        if not is_output and os.path.isdir(path):
            names = (*references.FOUND_UPWARDS, *self.tools.found_upwards, *self.tools.workspaces)
            found = filter(os.path.exists, (str(up / name) for up in Path(path).parents for name in names))
            # A tool finds its user-wide settings by itself, and would read a copy of them as well.
            homes = dict(self.tools.homes).values()
            self._named.update(file for file in found if os.path.realpath(os.path.dirname(file)) not in homes)

    def _folder(self, folder: str, *, ignored: bool, is_output: bool) -> None:
        self._check_time()
        os.makedirs(self.top + folder, exist_ok=True)
        entries = folders.entries(folder)
        if any(entry.name in folders.CONFIGURED_BUILD for entry in entries):
            self._configured.append(folder)
            self.builds |= {folder} - {self.root}
        is_own = is_inside(folder, self.root)
        if is_own and not ignored:
            self.inventory.folders.append(folder.removeprefix(self.root).lstrip("/"))
        for entry in entries:
            path = entry.path
            hidden = ignored or path in self._ignored
            if entry.name in self.left_out or path in self._avoid or path in self._present:
                continue
            if entry.is_symlink() and not (self._holds_build_settings(path) and self._leaves_project(path)):
                self._symlink(path)
            elif path in self._data:
                self._link_large(path)
            elif entry.is_dir():
                limited = not ignored and (hidden if is_own else folders.is_build_output(path))
                self._subfolder(path, ignored=hidden or limited, limited=limited, is_output=is_output)
            elif entry.is_file():
                self._file(path, ignored=hidden)

    def _subfolder(self, path: str, *, ignored: bool, limited: bool, is_output: bool) -> None:
        """Copy, link or leave out a folder. A `limited` one is copied only if it is not large."""
        if path.endswith("/node_modules"):
            self.inventory.dependencies.append(os.path.relpath(path, self.root))
            copied = [package for find in self.tools.copied_packages for package in find(path)]
            # pnpm keeps a package beside its dependencies, so it cannot be copied alone.
            if folders.may_load_workspace(path) or any(map(os.path.islink, copied)):
                self.builds.add(path)
                self._folder(path, ignored=True, is_output=False)
            else:
                for package in copied:
                    self._folder(package, ignored=True, is_output=False)
                self._link_packages(path)
                self.linked_packages.add(path)
        elif folders.is_environment(path) and (ignored or not holds_tracked_code(Path(path))):
            if not is_output:  # tox would install the candidate into the environments in its work folder
                self.inventory.dependencies.append(os.path.relpath(path, self.root))
                self._moves[path] = path
                self._link(path)
        # Composer's autoloader finds the project from its own real path, so it cannot be linked.
        elif not limited or folders.is_composer_vendor(path) or not self._is_large(path, with_builds=ignored):
            self._folder(path, ignored=ignored, is_output=is_output)
        elif not is_output and not folders.is_build_output(path):
            self._link_large(path)
        elif not is_inside(path, self.root):
            os.makedirs(self.top + path, exist_ok=True)  # a link may lead here

    def _link_packages(self, folder: str) -> None:
        """Link each package, so that a workspace's own links lead to the copy and caches stay in it."""
        os.makedirs(self.top + folder, exist_ok=True)
        for entry in folders.entries(folder):
            if entry.is_symlink():
                self._symlink(entry.path)
            elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
                self._link_packages(entry.path)
            elif entry.name not in self.package_caches:
                with contextlib.suppress(FileExistsError):
                    os.symlink(entry.path, self.top + entry.path)

    def _file(self, path: str, *, ignored: bool) -> None:
        is_own, name = is_inside(path, self.root), path.removeprefix(f"{self.root}/").lstrip("/")
        if (ignored or not is_own) and os.path.getsize(path) > folders.MAX_BYTES:
            self._link_large(path)
            return
        self._files.append(path)
        if is_own and not ignored:
            self.inventory.sources.append(name)
        if ignored:  # people keep local build settings out of git
            is_generated = "/node_modules/" in path or any(is_inside(path, done) for done in self._configured)
            if not is_generated and references.is_build_file(name, self.tools):
                self._unread.append(path)
        elif language_of(name) or references.is_configuration(name, self.tools):
            self._unread.append(path)

    def _link_large(self, path: str) -> None:
        self.inventory.large.append(os.path.relpath(path, self.root))
        self._link(path)

    def _link(self, path: str) -> None:
        if not os.path.lexists(self.top + path):  # a part of this folder may have been copied already
            os.symlink(path, self.top + path)
            self._present.add(path)

    def _symlink(self, path: str) -> None:
        """Ask for the folder that a link leads to. Links are made last, once it is known what was copied."""
        self._symlinks.append(path)
        real = os.path.realpath(path)
        if is_inside(real, self.root) or self._is_shared(real) or os.path.isfile(real):
            return
        if folders.is_build_output(path) or not os.path.exists(real):
            self._outputs.add(real)
        else:
            self._named.add(real)

    def _copy_symlink(self, path: str) -> None:
        text, real = os.readlink(path), os.path.realpath(path)
        named = os.path.normpath(os.path.join(os.path.dirname(path), text))
        if os.path.isabs(text) or not (is_inside(path, self.root) and is_inside(named, self.root)):
            text = self.top + real if _is_under(real, self._present) or is_inside(self.root, real) else real
        with contextlib.suppress(FileExistsError):
            os.symlink(text, self.top + path)

    def _copy(self, paths: Iterable[str]) -> None:
        self._check_time()
        for path in paths:
            try:
                copy_file(path, self.top + path)
            except (FileNotFoundError, PermissionError):
                continue  # the tests could not read it either
            except OSError as error:
                raise BadInput(f"cannot copy {path} to {self.top}: {error.strerror}") from None

    def _relocate(self, build: str) -> None:
        """CMake and Ninja write absolute paths, which would build the user's sources in the user's tree."""
        for folder, _, names in os.walk(self.top + build):
            for name in names:
                if name == ".ninja_deps":
                    os.unlink(f"{folder}/{name}")
                else:
                    rewrite_paths(f"{folder}/{name}", self._moves)
        # Restoring these files from the user's tree would bring the user's paths back.
        self.inventory.sources = [
            name
            for name in self.inventory.sources
            if language_of(name) or not is_inside(os.path.join(self.root, name), build)
        ]

    def _is_shared(self, path: str) -> bool:
        """Whether a folder belongs to the system, or holds the project or the home folder."""
        holds = any(is_inside(inner, path) for inner in (self.root, os.path.expanduser("~")))
        return holds or (folders.is_system(path) and not is_inside(path, self.root))

    def _holds_build_settings(self, path: str) -> bool:
        """Such a link is copied as what it leads to, because the paths in the settings have to be changed."""
        is_folder = os.path.basename(path) in self.tools.settings_folders
        return is_folder or (references.is_build_file(path, self.tools) and os.path.isfile(path))

    def _leaves_project(self, link: str) -> bool:
        return not is_inside(os.path.realpath(link), self.root)


def _is_under(path: str, tops: Collection[str]) -> bool:
    while path not in tops and path != (parent := os.path.dirname(path)):
        path = parent
    return path in tops


def _spellings(root: str, cwd: Path) -> set[str]:
    """The names by which a shell may know the project: through a symlink, or from the home folder."""
    starts = (cwd, Path(os.environ.get("PWD", cwd)))
    above = (folder for start in starts for folder in (start, *start.parents))
    names = {root} | {str(path) for path in above if path.is_absolute() and os.path.realpath(path) == root}
    home = os.path.expanduser("~")
    rests = [name.removeprefix(home) for name in names if name.startswith(f"{home}/")]
    return names | {start + rest for rest in rests for start in ("~", "$HOME", "${HOME}", "$(HOME)")}
