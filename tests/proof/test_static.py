import pytest

from fixvote.proof.static import new_error
from fixvote.source.patch import Change

SHOP = """import math
from .tax import with_tax as taxed

RATE = 2


def price(count, *, each=1):
    return count * each


class Cart:
    def total(self, items):
        def inner(item):
            return item.cost
        return sum(map(inner, items)) + lost

    def scale(self, by):
        return by


class Table(dict):
    def look(self, key):
        return key
"""


def error_of(tmp_path, old, new, text=SHOP):
    (tmp_path / "tax.py").write_text("def with_tax(amount, rate):\n    return amount * rate\n")
    assert old in text
    return new_error([Change(tmp_path / "shop.py", text.encode(), text.replace(old, new).encode())])


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("count * each", "count * cost", "undefined name 'cost'"),
        ("item.cost", "item.cost * by", "undefined name 'by'"),
        ("price(count, *", "price(number, *", "undefined name 'count'"),
        ("RATE = 2", "RATE = BASE", "undefined name 'BASE'"),
        ("return by", "return price(by, 2)", "price(): too many positional arguments"),
        ("return by", "return price(by, all=2)", "unexpected keyword argument 'all'"),
        ("return by", "return self.total()", "Cart.total(): missing a required argument: 'items'"),
        ("return by", "return taxed(by)", "taxed(): missing a required argument: 'rate'"),
        ("return by", "return len(by, 1)", "len(): too many"),
        ("return by", "return '%s %s' % (by,)", "2 placeholder(s) but 1 substitution(s)"),
        ("return by", "RATE = RATE + by", "RATE"),
        ("return by", "break", "outside loop"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_new_error_is_named(tmp_path, old, new, error, line_end):
    assert error in error_of(tmp_path, old, new, SHOP.replace("\n", line_end))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("count * each", "math.ceil(count * RATE)"),
        ("item.cost", "item.cost * len(items)"),  # and `lost` was undefined before
        ("return by", "unused = 1\n        return taxed(by, rate=RATE) + price(by, each=2)"),
        ("return by", "return price(*by) + self.total(**by)"),
        ("return by", "price = by\n        return price(1, 2, 3)"),
        ("return key", "return self.scale(key, 1, 2)"),  # another class has a method of that name
        ("RATE = 2", "RATE = math.pi"),
    ],
)
def test_sound_code_is_let_through(tmp_path, old, new):
    assert error_of(tmp_path, old, new) is None


def test_a_star_import_may_bring_any_name(tmp_path):
    assert error_of(tmp_path, "count * each", "cost", f"from base import *\n{SHOP}") is None


def test_mending_the_syntax_brings_none_of_the_errors_that_it_hid(tmp_path):
    assert error_of(tmp_path, "RATE = (2", "RATE = 2", SHOP.replace("RATE = 2", "RATE = (2")) is None


def test_a_call_is_checked_against_the_signature_that_the_same_patch_gives(tmp_path):
    tax = Change(tmp_path / "tax.py", b"def with_tax(a, b): ...\n", b"def with_tax(a): ...\n")
    tax.path.write_bytes(tax.before)
    shop = Change(tmp_path / "shop.py", SHOP.encode(), SHOP.replace("return by", "return taxed(by)").encode())
    assert new_error([shop]) and new_error([shop, tax]) is None


def test_a_very_long_expression_elsewhere_in_the_file_is_no_obstacle(tmp_path):
    text = SHOP + "TEXT = " + " + ".join(["'a'"] * 1200)
    assert "undefined name 'cost'" in error_of(tmp_path, "count * each", "cost", text)
