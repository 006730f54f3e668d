import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixvote.support.text import decode, read_text

TEXT = "s = 'é'\r\n"
MARKED = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


@pytest.mark.parametrize(
    ("data", "text"),
    [
        *((("\ufeff" + TEXT).encode(name), TEXT) for name in MARKED),
        (TEXT.encode(), TEXT),
        (b"\x93\xe9\x94", "“é”"),
        (b"\x81\xe9", "\x81é"),
        (b"a\rb\r", "a\nb\n"),
        (b"a\rb\n", "a\rb\n"),
        (b"<?xml version='1.0' encoding='koi8-r'?>\xe9", "<?xml version='1.0' encoding='koi8-r'?>é"),
        (b"\xef\xbb\xbf", ""),
        (b"", ""),
    ],
)
def test_ordinary_ways_to_save_a_file(tmp_path, data, text):
    (tmp_path / "file").write_bytes(data)
    assert read_text(tmp_path / "file") == text


@given(st.sampled_from([b"", *("\ufeff".encode(name) for name in MARKED)]), st.binary())
def test_any_bytes_are_saved_as_they_were_read(mark, data):
    text, saved = decode(mark + data)
    assert saved.encode(text) == mark + data


def test_a_mark_overrides_the_declared_encoding():
    assert decode("é".encode("mac-roman"), "mac-roman")[0] == "é"
    assert decode("é".encode("utf-8-sig"), "mac-roman")[0] == "é"


@pytest.mark.parametrize("declared", ["no-such-encoding", "hex", "ascii", "\0"])
def test_a_declared_encoding_that_does_not_fit_is_passed_over(declared):
    assert decode("é".encode(), declared)[0] == "é"
