"""Where tools keep their files. The sandbox knows no test tool, so each tool's adapter tells it this."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Footprint:
    remade: tuple[str, ...] = ()  # folders in a project that are made again, and so are not copied
    saved_state: tuple[str, ...] = ()  # those that look like caches, but can decide a test's result
    package_caches: tuple[str, ...] = ()  # the folders inside node_modules that are made again
    user_caches: tuple[str, ...] = ()  # patterns for the caches in the home and temporary folders
    folder_variables: tuple[str, ...] = ()  # variables that name such a cache
    refilled: tuple[str, ...] = ()  # caches, or their variables, that must be writable and may start empty
    found_upwards: tuple[str, ...] = ()  # files that are looked for in every folder above the project
    workspaces: tuple[str, ...] = ()  # such files that also list their member projects
    build_files: tuple[str, ...] = ()  # patterns for the files that can say where build output goes
    settings_folders: tuple[str, ...] = ()  # folders of those, whose paths start from the folder above
    # What build files call a folder of user-wide settings, and its path.
    homes: tuple[tuple[str, str], ...] = ()
    outputs: tuple[str, ...] = ()  # where those settings send build output
    # Each finds the packages in a node_modules that cannot be links.
    copied_packages: tuple[Callable[[str], list[str]], ...] = ()

    def __add__(self, other: "Footprint") -> "Footprint":
        return Footprint(**{name: own + getattr(other, name) for name, own in vars(self).items()})
