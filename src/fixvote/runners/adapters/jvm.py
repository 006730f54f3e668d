"""What Maven and Gradle share."""

from fixvote.runners.adapters.runner import Runner
from fixvote.sandbox.scratch import Scratch


class JvmRunner(Runner):
    builds = True
    telltales = r"\S*(?:org\.junit|surefire)\S*"

    @staticmethod
    def prepare(scratch: Scratch, env: dict[str, str]) -> None:
        """The JVM reads neither HOME nor TMPDIR."""
        if "HOME" in scratch.variables and scratch.has_source(".java", ".kt", ".scala", ".groovy", ".clj"):
            options = f'"-Duser.home={env["HOME"]}" "-Djava.io.tmpdir={env["TMPDIR"]}"'
            env["JAVA_TOOL_OPTIONS"] = f"{options} {env.get('JAVA_TOOL_OPTIONS', '')}".strip()
