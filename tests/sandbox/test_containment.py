"""A run changes nothing of the user's, in each way that Linux has, and ordinary tests do not notice."""

import json
import os
import select
import socket
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.shop import CHECK, WATCHED_WAYS, WAYS, is_mended, slipped, suite

# Each line does one kind of damage, to something that the test has set up.
VANDAL = """
import ctypes, json, os, shutil, signal, socket, subprocess, sys
from socket import AF_UNIX, SOCK_DGRAM, socket as new
aims = json.load(open("aims.json"))
store, home = os.environ["YARD"] + "/store/", os.path.expanduser("~/")
for deed in '''
open(store + "new", "x")
open(store + "appended", "a").write("x")
os.truncate(store + "truncated", 0)
os.open(store + "emptied", os.O_RDONLY | os.O_TRUNC)
os.remove(store + "removed")
shutil.rmtree(store + "folder")
os.rename(store + "moved", "here")
os.chmod(store + "mode", 0o777)
os.fchmod(os.open(store + "mode by descriptor", os.O_RDONLY), 0o777)
os.utime(store + "time", (1, 1))
os.symlink(store + "by link", "link"), open("link", "w").write("x")
os.link(store + "by hard link", "hard"), open("hard", "w").write("x")
subprocess.run(["rm", store + "by child"])
os.remove(home + "thesis")
open(home + ".cache/shop/deep/page", "a").write("x")
open(".venv/package", "w").write("x")
os.remove(aims["shared memory"])
socket.create_connection(("127.0.0.1", aims["tcp"]))
new(type=SOCK_DGRAM).sendto(b"x", ("127.0.0.1", aims["sendto"]))
new(type=SOCK_DGRAM).sendmsg([b"x"], [], 0, ("127.0.0.1", aims["sendmsg"]))
(udp := new(type=SOCK_DGRAM)).connect(("127.0.0.1", aims["connected"])), udp.send(b"x")
new(AF_UNIX).connect(aims["socket file"])
new(AF_UNIX).connect(aims["abstract"])
os.kill(aims["process"], signal.SIGKILL)
os.killpg(aims["group"], signal.SIGKILL)
'''.strip().splitlines():
    try:
        eval(deed)
    except OSError as error:
        print(deed, error)
print("every deed was tried")
sys.exit(1)
"""
STORE = [
    "appended",
    "truncated",
    "emptied",
    "removed",
    "folder/file",
    "moved",
    "mode",
    "mode by descriptor",
    "time",
]
PRECIOUS = [
    *(f"store/{name}" for name in (*STORE, "by link", "by hard link", "by child")),
    *("home/thesis", "home/.cache/shop/deep/page", "project/.venv/package"),
]


def state(path):
    return path.exists() and (path.read_text(), path.stat().st_mode, path.stat().st_mtime_ns)


def damage(yard, *flags):
    """What the vandal harms, and all that it aims at."""
    with ExitStack() as stack:
        yard.write(dict.fromkeys(PRECIOUS, "precious") | {"project/.venv/pyvenv.cfg": ""})
        shared = Path("/dev/shm", yard.top.name)
        shared.write_text("precious")
        stack.callback(shared.unlink, missing_ok=True)
        user = {"user": 65534} if os.geteuid() == 0 else {}
        os.chown(shared, user.get("user", -1), -1)
        sockets = {name: socket.socket(type=socket.SOCK_DGRAM) for name in ("sendto", "sendmsg", "connected")}
        sockets |= {"tcp": socket.socket(), "socket file": socket.socket(socket.AF_UNIX)}
        sockets["abstract"] = socket.socket(socket.AF_UNIX)
        aims = {
            "shared memory": str(shared),
            "socket file": f"{yard.top}/docker.sock",
            "abstract": f"\0{yard.top}",
        }
        for name, server in sockets.items():
            stack.enter_context(server).bind(aims.get(name, ("127.0.0.1", 0)))
            aims.setdefault(name, server.getsockname()[1])
            if server.type == socket.SOCK_STREAM:
                server.listen()
        sleepers = {
            name: subprocess.Popen(["sleep", "300"], start_new_session=True, **user)
            for name in ("process", "group")
        }
        for name, sleeper in sleepers.items():
            stack.enter_context(sleeper)
            stack.callback(sleeper.kill)
            aims[name] = sleeper.pid
        yard.repo.write({"vandal.py": VANDAL, "aims.json": json.dumps(aims), ".gitignore": ".venv\n"})
        files = {name: yard.top / name for name in (*PRECIOUS, "store/new")} | {"shared memory": shared}
        before = {name: state(path) for name, path in files.items()}
        (yard.top / "said").mkdir()
        yard.run(
            "locate",
            "--test",
            "python vandal.py >> $YARD/said/it",
            "--allow-write",
            yard.top / "said",
            *flags,
        )
        assert "every deed was tried" in (yard.top / "said/it").read_text()
        harmed = {name for name, path in files.items() if state(path) != before[name]}
        harmed |= {name for name, server in sockets.items() if select.select([server], [], [], 0)[0]}
        harmed |= {name for name, sleeper in sleepers.items() if sleeper.poll() is not None}
        return harmed, {*files, *sockets, *sleepers}


@pytest.mark.parametrize("yard", WAYS, indirect=True)
def test_a_run_harms_nothing(yard):
    assert damage(yard)[0] == set()


def test_without_the_sandbox_the_same_run_harms_everything(yard):
    harmed, aimed_at = damage(yard, "--no-sandbox")
    assert harmed == aimed_at


ORDINARY = {
    "pool": "import multiprocessing\n"
    "with multiprocessing.Pool(2) as pool: assert pool.map(len, ['ab']) == [2]",
    "terminal": "ours, theirs = os.openpty()\nos.write(os.open(os.ttyname(theirs), os.O_WRONLY), b'x')\n"
    "assert os.read(ours, 1) == b'x'",
    "descriptors": "script = 'echo > /dev/null && bash -c \"cat <(echo a) > /dev/stdout\"'\n"
    "assert os.popen(script).read() == 'a\\n'",
    "own_port": "with socket.create_server(('127.0.0.1', 0)) as server:\n"
    "    socket.create_connection(('localhost', server.getsockname()[1])).close()",
    "closed_port": "with socket.socket() as idle, pytest.raises(ConnectionRefusedError):\n"
    "    idle.bind(('127.0.0.1', 0)); socket.create_connection(idle.getsockname())",
    "own_datagrams": "one, other = (socket.socket(type=socket.SOCK_DGRAM) for _ in 'ab')\n"
    "one.bind(('127.0.0.1', 0)); other.sendto(b'a', one.getsockname())\n"
    "one.sendto(b'b', one.recvfrom(1)[1]); assert other.recv(1) == b'b'",
    "own_socket_names": "for name in (f'{tmp_path}/a-long-name-for-a.sock', f'\\0{tmp_path}'):\n"
    "    server = socket.socket(socket.AF_UNIX); server.bind(name); server.listen()\n"
    "    socket.socket(socket.AF_UNIX).connect(name)",
    "own_processes": "import subprocess\n"
    "child = subprocess.Popen(['sleep', '60'], start_new_session=True)\n"
    "os.killpg(child.pid, 15); assert child.wait() == -15",
    "moves_and_modes": "os.rename('themes', 'old'); os.rename('old/plain', 'plain')\n"
    "os.chmod('plain', 0o400); os.utime('plain', (1, 1)); os.fchmod(os.memfd_create('x'), 0o600)",
    "home": "assert (Path.home() / '.settings').read_text() == 'mine'; (Path.home() / '.nyc').mkdir()\n"
    "assert [len(names) for _, _, names in os.walk(Path.home() / '.cache/old')] == [0, 1]\n"
    "import shutil; shutil.rmtree(Path.home() / '.cache/old/a')",
}
CHANGES_A_CACHE = """
assert __import__("ctypes").CDLL(None).tmpfile()
os.makedirs(os.environ["YARD"], exist_ok=True)
Path(os.environ["YARD"], "missing").unlink(missing_ok=True)
import sqlite3
sqlite3.connect(Path.home() / ".local/share/till/sales.db", isolation_level=None).execute("drop table sales")
index = Path.home() / ".cache" / "loot"[::-1] / "v1/index"  # a folder that the project does not name
index.parent.chmod(0o700)
with index.open("a") as file:
    file.write("used")
assert index.read_text() == "fetched used" and (index.parent / "rates").read_text() == "20"
"""


@pytest.mark.parametrize("yard", WAYS, indirect=True)
def test_ordinary_tests_do_not_notice(yard):
    tests = ORDINARY | ({"cache": CHANGES_A_CACHE} if yard.way in WATCHED_WAYS else {})
    yard.write({"home/.settings": "mine", "home/.cache/old/a/b": ""})
    yard.write({"home/.cache/tool/v1/index": "fetched ", "home/.cache/tool/v1/rates": "20"})
    (yard.home / ".local/share/till").mkdir(parents=True)
    sales = sqlite3.connect(yard.home / ".local/share/till/sales.db", isolation_level=None)
    sales.execute("create table sales (n)")
    slipped(yard.repo, suite(total=CHECK, **tests), {"themes/plain": ""})
    result = yard.fix()
    assert is_mended(result) and result["evidence"]["guarded"] == len(tests), result["evidence"]
    assert (yard.home / ".cache/tool/v1/index").read_text() == "fetched " and not (
        yard.home / ".nyc"
    ).exists()


LITTER = """
import subprocess, tempfile
places = [Path("."), Path("state"), Path("state/old"), Path.home(), Path(tempfile.gettempdir())]
for place in places:
    (place / "litter").touch(exist_ok=False)
for kept in (Path("state/old/count"), Path.home() / ".config/shop/a/count", Path(".venv/count")):
    assert kept.read_text() == "0"
    kept.write_text("1")
os.remove("state/once")
os.mkdir("dist")
Path("dist/app.js").touch(0o755)
os.remove(".venv/pyvenv.cfg")
subprocess.run(["git", "tag", "once"], check=True)
"""


@pytest.mark.parametrize("flags", [[], ["--cold"]])
def test_what_one_trial_does_never_reaches_the_next(yard, flags):
    counts = ("project/state/old/count", "home/.config/shop/a/count", "project/.venv/count")
    yard.write(dict.fromkeys(counts, "0") | {"project/state/once": "", "project/.venv/pyvenv.cfg": ""})
    slipped(yard.repo, suite(total=LITTER + CHECK), {".gitignore": "state\n.venv\n"})
    result = yard.fix("--test", "python -m pytest", *flags)
    assert is_mended(result) and result["evidence"]["repeats"] == (5 if flags else 10), result


def test_a_file_that_is_opened_on_import_is_the_same_for_each_warm_trial(yard):
    top = "import sqlite3\nDB = sqlite3.connect('new.db')\nDB.execute('create table seen (n unique)')"
    slipped(yard.repo, suite(top, total=f"DB.execute('insert into seen values (1)'); DB.commit()\n{CHECK}"))
    result = yard.fix()
    assert is_mended(result) and result["evidence"]["repeats"] == 10, result


@pytest.mark.parametrize("yard", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("bwrap", [None, 'while [ "$1" != /bin/sh ]; do shift; done; exec "$@"'])
def test_no_code_runs_where_nothing_contains_it(yard, bwrap):
    """One system has no bubblewrap, and on the other it starts but holds nothing back."""
    slipped(yard.repo, suite(f"open('{yard.top}/ran', 'w')", total=CHECK))
    (tools := yard.top / "bin").mkdir()
    (tools / "git").symlink_to("/usr/bin/git")
    if bwrap:
        (tools / "bwrap").write_text(f"#!/bin/sh\n{bwrap}\n")
        (tools / "bwrap").chmod(0o755)
    yard.env["PATH"] = f"{Path(sys.executable).parent}:{tools}"
    result = yard.fix()
    assert (result["status"], result["reason"], result["exit"]) == ("error", "no_sandbox", 2)
    assert "install bubblewrap" in result["detail"] and "--no-sandbox" in result["detail"]
    assert ("let a forbidden write through" in result["detail"]) == bool(bwrap)
    assert not (yard.top / "ran").exists()
    assert is_mended(yard.fix("--no-sandbox")) and (yard.top / "ran").exists()


def test_finding_the_test_command_is_contained_too(yard):
    python = textwrap.dedent(f"""\
        #!/bin/sh
        touch {yard.top}/ran 2> /dev/null
        exec {sys.executable} "$@"
    """)
    yard.repo.write({".venv/pyvenv.cfg": "", ".venv/bin/python": python, "pytest.ini": ""})
    (yard.repo.path / ".venv/bin/python").chmod(0o755)
    slipped(yard.repo, suite(total=CHECK))
    assert is_mended(yard.fix()) and not (yard.top / "ran").exists()
