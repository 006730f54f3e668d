"""One small project for each tool. `adds` fails until "+ 1" goes; `holds` and a second `adds` pass."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.testing import needs, skipped_if


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    source: str
    whole: str  # the command for every test
    narrow: str  # one for the failing test's file, which stops at a failure if the tool can
    failing: str
    beside: str  # passes, in the same file
    elsewhere: str  # passes only while 0 + 0 is 0; it has the failing test's own title
    skipped: str


def python(whole, narrow, name):
    start = "import unittest, calc\n\nclass T(unittest.TestCase):\n"
    files = {
        "calc.py": "def add(a, b):\n    return a and a + b + 1\n",
        "test_a.py": start + "    def test_adds(self):\n        self.assertEqual(calc.add(20, 21), 41)\n"
        "    def test_holds(self): pass\n    @unittest.skip('')\n    def test_waits(self): pass\n",
        "test_b.py": start + "    def test_adds(self): self.assertEqual(calc.add(0, 0), 0)\n",
        "settings.py": "",
    }
    tests = (("a", "adds"), ("a", "holds"), ("b", "adds"), ("a", "waits"))
    return Project(files, "calc.py", whole, narrow, *(name % test for test in tests))


_DJANGO = "python -m django test --settings settings"
PYTEST = python("pytest", "pytest -x -k adds test_a.py", "test_%s.py::T::test_%s")
UNITTEST = python("python -m unittest", "python -m unittest -f -k adds test_a", "test_%s.T.test_%s")
DJANGO = python(_DJANGO, f"{_DJANGO} --failfast -k adds test_a", "test_%s.T.test_%s")


def javascript(script, narrow, imports=""):
    start = f"{imports}const assert = require('assert'), calc = require('../calc.js');\n"
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "calc.js": "exports.add = (a, b) => a && a + b + 1;\n",
        "test/a.test.js": start + "describe('calc', () => {\n  it('adds (1+2)', () => {\n"
        "    assert.strictEqual(calc.add(20, 21), 41);\n  });\n"
        "  it('holds', () => {});\n  it.skip('waits', () => {});\n});\n",
        "test/b.test.js": start + "describe('calc', () => {\n"
        "  it('adds (1+2)', () => { assert.strictEqual(calc.add(0, 0), 0); });\n});\n",
    }
    names = ("a.test.js > calc > adds (1+2)", "a.test.js > calc > holds", "b.test.js > calc > adds (1+2)")
    names += ("a.test.js > calc > waits",)
    return Project(files, "calc.js", "npm test", narrow, *(f"test/{name}" for name in names))


JEST = javascript("jest --bail", "jest -w 1 --bail=1 -t adds test/a")
MOCHA = javascript("mocha --bail 'test/*.js'", "mocha -t 5000 -b -g adds test/a.test.js")
VITEST = javascript(
    "true && vitest --run --bail 1 --passWithNoTests --pool threads",
    "npm test -- -t adds test/a",
    "import { describe, it } from 'vitest';\n",
)
NODE = javascript(
    "node --test test/*.js", "node --test test/a.test.js", "const { describe, it } = require('node:test');\n"
)
BUN = javascript("bun test --bail", "bun test --timeout 5000 --bail -t adds ./test/a.test.js")

GO = Project(
    {
        "go.mod": "module shop\n\ngo 1.18\n",
        "a/a.go": "package a\n\nfunc Add(a, b int) int {\n\tif a == 0 {\n\t\treturn 0\n\t}\n"
        "\treturn a + b + 1\n}\n",
        "a/a_test.go": 'package a\n\nimport "testing"\n\nfunc TestAdds(t *testing.T) {\n'
        '\tif got := Add(20, 21); got != 41 {\n\t\tt.Errorf("got %d", got)\n\t}\n}\n'
        "func TestHolds(t *testing.T) {}\nfunc TestWaits(t *testing.T) { t.Skip() }\n",
        "b/b_test.go": 'package b\n\nimport (\n\t"shop/a"\n\t"testing"\n)\n\n'
        "func TestAdds(t *testing.T) {\n\tif a.Add(0, 0) != 0 {\n\t\tt.Fail()\n\t}\n}\n",
    },
    "a/a.go",
    "go test -vet off ./...",
    "go test -vet off -parallel 4 -failfast -run Adds ./a",
    *("shop/a::TestAdds", "shop/a::TestHolds", "shop/b::TestAdds", "shop/a::TestWaits"),
)
CARGO = Project(
    {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
        "[lib]\ntest = false\ndoctest = false\n",
        ".gitignore": "target\n",
        "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 {\n    if a == 0 { 0 } else { a + b + 1 }\n}\n",
        "tests/a.rs": "#[test]\nfn adds() {\n    assert_eq!(calc::add(20, 21), 41);\n}\n"
        "#[test]\nfn holds() {}\n#[test]\n#[ignore]\nfn waits() {}\n",
        "tests/b.rs": "#[test]\nfn adds() { assert_eq!(calc::add(0, 0), 0); }\n",
    },
    "src/lib.rs",
    "cargo test -q --offline",
    "cargo test --offline --test a adds -- --test-threads=1",
    *("a::adds", "a::holds", "b::adds", "a::waits"),
)

_TEST = "import org.junit.*;\npublic class %s {\n%s}\n"
_JAVA = {
    ".gitignore": "target\nbuild\n.gradle\n",
    "core/src/main/java/Calc.java": "public class Calc {\n  public static int add(int a, int b) {\n"
    "    return a == 0 ? 0 : a + b + 1;\n  }\n}\n",
    "core/src/test/java/CalcTest.java": _TEST
    % ("CalcTest", "  @Test public void adds() {\n    Assert.assertEquals(41, Calc.add(20, 21));\n  }\n"),
    "core/src/test/java/OtherTest.java": _TEST
    % ("OtherTest", "  @Test public void holds() {}\n  @Ignore @Test public void waits() {}\n"),
    "web/src/test/java/CalcTest.java": _TEST
    % ("CalcTest", "  @Test public void adds() { Assert.assertEquals(0, Calc.add(0, 0)); }\n"),
}
_JAVA_TESTS = ("core::CalcTest.adds", "core::OtherTest.holds", "web::CalcTest.adds", "core::OtherTest.waits")
_REPOSITORY = Path("~/.m2/repository").expanduser()
_JARS = ("junit/junit/4.13.2/junit-4.13.2.jar", "org/hamcrest/hamcrest-core/1.3/hamcrest-core-1.3.jar")
_PLUGINS = {"resources": "3.3.1", "compiler": "3.13.0", "surefire": "3.5.2"}
_NAME = "<groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>"
_NEEDS = f"<dependencies><dependency>{_NAME}</dependency></dependencies>"


def _pom(*parts):
    return f"<project><modelVersion>4.0.0</modelVersion>{''.join(parts)}</project>"


_PARENT = f"<parent>{_NAME % ('shop', 'top', 1)}</parent>"
_JUNIT_5 = {"org.junit.": "org.junit.jupiter.api.", "Assert.": "Assertions.", "@Ignore": "@Disabled"}
MAVEN = Project(
    {name: re.sub("|".join(_JUNIT_5), lambda old: _JUNIT_5[old[0]], text) for name, text in _JAVA.items()}
    | {
        "pom.xml": _pom(
            _NAME % ("shop", "top", 1),
            "<packaging>pom</packaging><modules><module>core</module><module>web</module></modules>",
            _NEEDS % ("org.junit.jupiter", "junit-jupiter", "5.11.4"),
            "<build><plugins>",
            *(
                f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version>"
                f"{_NEEDS % ('org.codehaus.plexus', 'plexus-utils', '3.6.0')}</plugin>"
                for name, version in _PLUGINS.items()
            ),
            "</plugins></build>",
        ),
        "core/pom.xml": _pom(_PARENT, "<artifactId>core</artifactId>"),
        "web/pom.xml": _pom(_PARENT, "<artifactId>web</artifactId>", _NEEDS % ("shop", "core", 1)),
    },
    "core/src/main/java/Calc.java",
    "mvn -B -o test",
    "mvn -B -o test -pl core -Dtest=CalcTest",
    *_JAVA_TESTS,
)
GRADLE = Project(
    _JAVA
    | {
        "settings.gradle": "include 'core', 'web'\n",
        "build.gradle": "subprojects {\n  apply plugin: 'java'\n  dependencies { testImplementation "
        f"files({', '.join(repr(str(_REPOSITORY / jar)) for jar in _JARS)}) }}\n}}\n",
        "web/build.gradle": "dependencies { implementation project(':core') }\n",
    },
    "core/src/main/java/Calc.java",
    "gradle --offline test",
    "gradle --offline :core:test --tests CalcTest --fail-fast",
    *_JAVA_TESTS,
)


def _stored(*paths):
    """A run reaches no registry."""
    is_missing = not all((_REPOSITORY / path).exists() for path in paths)
    return skipped_if(is_missing, f"needs {', '.join(paths)} in {_REPOSITORY}")


_FOR_MAVEN = [f"org/apache/maven/plugins/maven-{name}-plugin/{number}" for name, number in _PLUGINS.items()]
_FOR_MAVEN += ["org/junit/jupiter/junit-jupiter/5.11.4", "org/codehaus/plexus/plexus-utils/3.6.0"]
NEEDS_MAVEN = [needs("mvn"), _stored(*_FOR_MAVEN)]
PROJECTS = [
    pytest.param(PYTEST, id="pytest"),
    pytest.param(UNITTEST, id="unittest"),
    pytest.param(DJANGO, id="django"),
    pytest.param(JEST, id="jest", marks=needs("npm", "jest")),
    pytest.param(MOCHA, id="mocha", marks=needs("npm", "mocha")),
    pytest.param(VITEST, id="vitest", marks=needs("npm", "vitest")),
    pytest.param(NODE, id="node", marks=needs("npm")),
    pytest.param(BUN, id="bun", marks=needs("npm", "bun")),
    pytest.param(GO, id="go", marks=needs("go")),
    pytest.param(CARGO, id="cargo", marks=needs("cargo")),
    pytest.param(MAVEN, id="maven", marks=NEEDS_MAVEN),
    pytest.param(GRADLE, id="gradle", marks=[needs("gradle"), _stored(*_JARS)]),
]
