"""Gradle, through the JUnit XML that its test tasks write in the build folder."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fixvote.runners.adapters.arguments import BARE, Arguments
from fixvote.runners.adapters.jvm import JvmRunner
from fixvote.runners.adapters.place import Command, Place
from fixvote.runners.adapters.runner import Reach, installs_the_copy
from fixvote.runners.reports import Result
from fixvote.sandbox.footprint import Footprint
from fixvote.sandbox.scratch import Scratch

# A task that is up to date runs no test and writes no report. --rerun-tasks would compile everything again.
_ALWAYS_RUN = "allprojects { tasks.withType(Test).configureEach { outputs.upToDateWhen { false } } }\n"
_BUILD_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_OF_ONE_PROJECT = re.compile(r"\S*:(?=(?:test\w*|\w+Test|check)$)")


class Gradle(JvmRunner):
    program = "gradlew?"
    valued = (
        "--tests -x --exclude-task -p --project-dir -I --init-script -g --gradle-user-home -b --build-file "
        "-c --settings-file --console --warning-mode --include-build --project-cache-dir -D -P"
    )
    choosing = "--tests"
    stopping = "--fail-fast"
    going_on = "--continue"
    settings = r"build\.gradle.*"

    @staticmethod
    def find(place: Place) -> Iterable[Command]:
        is_module = place.folder != place.root and place.first(*(f"../{name}" for name in _BUILD_FILES))
        if not is_module and (sign := place.first(*_BUILD_FILES)):
            yield Command(f"{place.wrapper('gradlew') or 'gradle'} test", place.folder, sign)

    @staticmethod
    def footprint() -> Footprint:
        return Footprint(
            remade=(".gradle",),
            user_caches=(r"\.gradle",),
            folder_variables=("GRADLE_USER_HOME",),
            build_files=(r"gradle\.properties", r"[^/]*\.gradle(?:\.kts)?"),
        )

    @staticmethod
    def adapt(command: str, scratch: Scratch) -> str:
        if found := re.search(r"\bpublishToMavenLocal\b", command):
            raise installs_the_copy(found[0])
        return command

    def reporting(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        (script := exchange / "always-run.gradle").write_text(_ALWAYS_RUN)
        return arguments.plus("--init-script", str(script))

    def select(self, arguments: Arguments, tests: Sequence[Result]) -> Arguments | None:
        tasks = [_OF_ONE_PROJECT.sub("", task) for task in arguments.values(BARE)]
        if tasks != ["test"] or arguments.has("--tests") or len({test.group for test in tests}) > 1:
            return None
        # A project in which the filter matches nothing would fail.
        task = ":".join(["", *Path(tests[0].group).parts, "test"])
        classes = dict.fromkeys(test.titles[0] for test in tests)
        return Arguments().plus(task, *(f"--tests={name}" for name in classes)) + arguments.without(BARE)

    def widen(self, arguments: Arguments, reach: Reach) -> Arguments:
        own = (
            replace(each, words=(_OF_ONE_PROJECT.sub("", each.words[0]),)) if each.name == BARE else each
            for each in arguments.without(self.choosing).own
        )
        return replace(arguments, own=tuple(own))

    def is_narrow(self, arguments: Arguments, reach: Reach) -> bool:
        return self.widen(arguments, reach) != arguments or super().is_narrow(arguments, reach)
