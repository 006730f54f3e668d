"""The runner of last resort, for every command in which no other adapter finds its tool.

It reads the JUnit XML that a run writes, and failing that, what the run prints.
"""

import re
from collections.abc import Iterable

from fixvote.runners.adapters.place import Command, Place
from fixvote.runners.adapters.runner import Runner


class Shell(Runner):
    settings = (
        r"(GNU)?[Mm]akefile|justfile|Rakefile|CMakeLists\.txt|package\.json|\.?(mypy|ruff)\.(ini|toml)"
        r"|eslint\.config\..*|tsconfig.*\.json|\.rspec|phpunit\.xml.*|.*\.csproj"
        r"|\.(eslint|prettier)(rc.*|ignore)|biome\.jsonc?|\.oxlintrc\.json|\.(nyc|c8)rc.*|jsconfig\.json"
        r"|pyrightconfig\.json|\.flake8|\.?pylintrc|\.coveragerc|\.golangci\..*|\.rubocop.*|phpstan\.neon.*"
    )

    @staticmethod
    def find(place: Place) -> Iterable[Command]:
        folder, bundle = place.folder, "bundle exec " if place.first("Gemfile.lock") else ""
        if sign := place.first(".rspec", "spec/spec_helper.rb"):
            yield Command(f"{bundle}rspec", folder, sign)
        elif re.search(r"TestTask|task[ (]+:?test\b|load_tasks", place.text("Rakefile")):
            yield Command(f"{bundle}rake test", folder, "Rakefile")
        if sign := place.first("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"):
            yield Command(place.first("vendor/bin/pest", "vendor/bin/phpunit") or "phpunit", folder, sign)
        solutions = sorted((*place.glob("*.sln"), *place.glob("*.slnx")))
        # Visual Studio's solutions for C++ have the same name.
        if sign := next((path.name for path in solutions if ".csproj" in place.text(path)), None):
            yield Command("dotnet test", folder, sign)

    @staticmethod
    def guess(place: Place) -> Iterable[Command]:
        sign = place.first("GNUmakefile", "makefile", "Makefile")
        for goal in ("test", "tests", "check"):
            if sign and re.search(rf"^{goal}[ \t]*:(?!:?=)", place.text(sign), re.MULTILINE):
                return [Command(f"make {goal}", place.folder, sign)]
        return ()
