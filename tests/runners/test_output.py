import pytest

from fixvote.runners.output import MAX_CHARACTERS, clean
from fixvote.runners.traces import FrameReader
from tests.support.testing import SCRIPT


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("\x1b[31m/copy/src/a.py\x1b[0m\x1b]0;title\x07\r\n", "src/a.py\n"),
        ("10%\r100%", "100%"),
        ("<Point object at 0x7f3a5c0e1d90> and Point@1b6d3586", "<Point object> and Point"),
        ("--- FAIL: TestMean (0.03s)", "--- FAIL: TestMean"),
        ("1 failed in 0.12s", "1 failed"),
        ("/tmp/pytest-of-me/pytest-12/test_a0/x", "TMP/test_a0/x"),
        ("assert mask == 0xffffffff and wait('5s')", "assert mask == 0xffffffff and wait('5s')"),
    ],
)
def test_clean(raw, cleaned):
    assert clean(raw, ["/copy"]) == cleaned


def test_the_same_failure_reads_the_same_and_is_short(start):
    calc = "import os\ndef mean(xs):\n    os.write(1, b'\\xff\\xfe')\n"
    calc += "    raise ValueError(object(), __file__, 'x' * 9999)\n"
    one, other = (start("python check.py", SCRIPT | {"calc.py": calc}).reproduce().output for _ in range(2))
    assert one == other and len(one) <= MAX_CHARACTERS
    assert "ValueError: (<object object>, 'calc.py'" in one


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        (
            'File "t.py", line 2, in f\nFile "/usr/lib/t.py", line 9\nFile "a/m.py", line 5',
            [("a/m.py", 5), ("t.py", 2)],
        ),
        ("at org.junit.A.f(Util.java:1)\nat app//b.Util$In.f(Util.java:7)", [("src/b/Util.java", 7)]),
        ("at f (node_modules/x/m.js:1:1)\nat mean (lib/m.js:3:9)", [("lib/m.js", 3)]),
        ("    m_test.go:8: got 2", [("pkg/m_test.go", 8)]),
        ("panicked at src/lib.rs:4:5:\n at /rustc/x/src/lib.rs:9:1", [("src/lib.rs", 4)]),
    ],
)
def test_frames_are_the_projects_own_innermost_first(text, frames):
    sources = [
        "t.py",
        "a/m.py",
        "src/a/Util.java",
        "src/b/Util.java",
        "lib/m.js",
        "pkg/m_test.go",
        "src/lib.rs",
    ]
    assert FrameReader(sources, ".").frames(text) == frames


def test_a_test_that_fails_in_a_helper_is_found_by_its_name(start):
    files = {
        "common_test.go": 'package a\nfunc check(t *T, ok bool) {\n\tt.Error("wrong")\n}\n',
        "mean_test.go": "package a\nfunc TestMean(t *T) {\n\tcheck(t, Mean(2, 4) == 3)\n}\n",
    }
    command = "echo '--- FAIL: TestMean/pair (0.00s)'; echo '    common_test.go:3: wrong'; false"
    failure = start(command, files).reproduce()
    assert failure.test_path == "mean_test.go" and "Mean(2, 4)" in failure.test_source
