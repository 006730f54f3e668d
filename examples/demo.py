"""Build a small repository with past fixes and a failing test, and let fixvote repair it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SHOP = '''\
def subtotal(items):
    total = 1
    for item in items:
        total += item["price"] * item["count"]
    return total


def shipping(weight):
    """Parcels of up to 2 kg, inclusive, cost the flat rate."""
    if weight < 2:
        return 5
    return 5 + weight


def first_name(customer):
    return customer["name"].split()[1]


def cheapest(offers):
    """The offer with the lowest price."""
    in_stock = [offer for offer in offers if offer["count"] > 0]
    return min(in_stock, key=lambda offer: offer["count"])
'''

# Each is a commit: its message, the text before and the text after.
PAST_FIXES = [
    ("Fix subtotal: the sum started at 1", "total = 1", "total = 0"),
    ("Fix shipping for parcels of exactly 2 kg", "weight < 2", "weight <= 2"),
    ("Fix first_name returning the surname", "split()[1]", "split()[0]"),
]

TEST = """\
import unittest

from shop import cheapest


class ShopTest(unittest.TestCase):
    def test_cheapest_offer_in_stock(self):
        offers = [{"price": price, "count": count} for price, count in [(7, 1), (2, 0), (4, 3), (9, 5)]]
        self.assertEqual(cheapest(offers)["price"], 4)
"""


def commit(repo, message, name, text):
    (repo / name).write_text(text)
    git = [
        "git",
        "-c",
        "user.name=demo",
        "-c",
        "user.email=demo@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    subprocess.run([*git, "add", name], cwd=repo, check=True)
    subprocess.run([*git, "commit", "--quiet", "--no-verify", "-m", message], cwd=repo, check=True)


def build(repo):
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    source = SHOP
    commit(repo, "Add the shop", "shop.py", source)
    for message, before, after in PAST_FIXES:
        source = source.replace(before, after)
        commit(repo, message, "shop.py", source)
    commit(repo, "Test the cheapest offer", "test_shop.py", TEST)


def show(repo, command):
    print(f"\n$ {command}", flush=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(command, shell=True, cwd=repo, env=os.environ | {"PATH": path}).returncode


def main():
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        build(repo)
        show(repo, "git --no-pager log --oneline")
        # Replays and templates are off so that the answer must come from the model.
        fixed = show(repo, 'fixvote fix --test "python -m unittest" --no-replay --no-templates --apply')
        return fixed or show(repo, "python -m unittest")


if __name__ == "__main__":
    sys.exit(main())
