import re

import pytest

from fixvote.errors import BadInput
from fixvote.source.targets import resolve_target

PYTHON = """\
class A:
    def run(self):
        def step():
            return 1

    @property
    def size(self):
        return 1

    @size.setter
    def size(self, value):
        pass

class B:
    def run(self):
        pass

@overload
def parse(a: int): ...
def parse(a): pass
"""
JAVA = """\
class C {
    void put(int a, String b) {}
    void put(final Map<K, List<V>> a, @Nullable int... b) {}
    void put() {}
    interface I { int get(); }
    int get() { return 1; }
}
"""


@pytest.fixture
def resolve(tmp_path):
    def resolve(spec, text=None):
        for name, content in {"a.py": PYTHON, "C.java": JAVA}.items():
            (tmp_path / name).write_text(content)
        if text:
            (tmp_path / spec.partition(":")[0]).write_text(text)
        return resolve_target(spec, tmp_path).function

    return resolve


@pytest.mark.parametrize(
    ("spec", "line"),
    [
        ("a.py::step", 3),
        ("a.py::B.run", 15),
        ("a.py::B::run", 15),
        ("a.py::run.step", 3),
        ("a.py::size(self, value)", 10),
        ("a.py::parse", 20),
        ("a.py:4", 3),
        ("a.py:6:5", 6),
        ("C.java::put(int, String)", 2),
        ("C.java::put(int a,String b)", 2),
        ("C.java::C.put(Map, int...)", 3),
        ("C.java::put()", 4),
        ("C.java::get", 6),
    ],
)
def test_ways_to_name_a_function(resolve, spec, line):
    assert resolve(spec).start_line == line


@pytest.mark.parametrize(
    ("spec", "cause", "lines"),
    [
        ("a.py::run", "ambiguous", [2, 15]),
        ("a.py::size", "ambiguous", [6, 10]),
        ("C.java::put", "ambiguous", [2, 3, 4]),
        ("C.java::put(long)", "no function", [2, 3, 4]),
        ("a.py::C.run", "no function", [2, 15]),
        ("a.py::A", "no function", [2, 6, 10]),
        ("a.py::stpe", "no function", [3]),
        ("a.py:14", "in no function", [15]),
        ("a.py", "names no function", [2]),
    ],
)
def test_an_error_lists_choices_that_can_be_pasted_back(resolve, spec, cause, lines):
    with pytest.raises(BadInput, match=cause) as error:
        resolve(spec)
    assert "\n" not in str(error.value)
    choices = re.split(r", (?=a\.py|C\.java)", re.split("choose one: |nearest: ", str(error.value))[1])
    assert [resolve(choice).start_line for choice in choices][: len(lines)] == lines


@pytest.mark.parametrize("fault", ["x = foo(1,", "def broken(:", "x = [1, {", "class"])
@pytest.mark.parametrize("place", ["above", "below"])
def test_a_syntax_error_elsewhere_in_python(resolve, fault, place):
    good = 'class K:\n    @cached\n    def good(self):\n        s = """\nx"""\n        return s\n'
    text = f"{fault}\n\n{good}" if place == "above" else f"{good}\n{fault}\n"
    assert resolve("b.py::K.good", text).code == '@cached\ndef good(self):\n    s = """\nx"""\n    return s'


@pytest.mark.parametrize(
    "fault", ["void bad() {\n        if (a {\n    }", "void bad() {\n        }\n    }", "int[ x = ("]
)
def test_a_syntax_error_elsewhere_in_java(resolve, fault):
    text = f"class K {{\n    {fault}\n\n    int good() {{\n        return 1;\n    }}\n}}\n"
    assert resolve("K.java::K.good", text).code == "int good() {\n    return 1;\n}"
