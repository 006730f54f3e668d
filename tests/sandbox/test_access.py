"""Tests that need more than the sandbox gives: saying so, setting them aside, and granting it."""

import json
import os
import pty
import select
import shlex
import socket
import subprocess
import sys
import threading

import pytest

from tests.support.shop import CHECK, RIGHT, SLIP, WATCHED_WAYS, WAYS, is_mended, slipped, suite
from tests.support.testing import needs


class Service:
    """A loopback server that keeps what it is sent."""

    def __init__(self):
        self.server, self.heard = socket.create_server(("127.0.0.1", 0)), []
        self.address = "{}:{}".format(*self.server.getsockname())
        # Error text often hides the cause, as here.
        self.helper = (
            "def tell(text=''):\n    try:\n"
            f"        link = socket.create_connection({self.server.getsockname()})\n"
            "    except OSError:\n        return False\n    link.sendall(text.encode() + b'.')\n"
            "    return bool(link.recv(1))\n"
        )
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            try:
                with self.server.accept()[0] as link:
                    self.heard.append(link.recv(100).decode())
                    link.sendall(b"!")
            except ConnectionError:
                continue
            except OSError:
                return


@pytest.fixture
def service():
    service = Service()
    with service.server:
        yield service
        service.server.shutdown(socket.SHUT_RDWR)


def flags_to_paste(result):
    assert (result["status"], result["reason"], result["exit"]) == ("error", "needs_access", 2), result
    return shlex.split(result["detail"].rpartition(", pass ")[2])


@pytest.mark.parametrize("yard", WATCHED_WAYS, indirect=True)
def test_a_service_is_named_though_the_error_hides_it_and_the_flag_works(yard, service):
    slipped(yard.repo, suite(service.helper, total=f"assert tell()\n{CHECK}"))
    flags = flags_to_paste(yard.fix())
    assert flags == ["--allow-net", service.address] and not service.heard
    assert is_mended(yard.fix(*flags)) and service.heard


@pytest.mark.parametrize("yard", WAYS, indirect=True)
def test_a_folder_is_named_and_the_flag_works(yard):
    (yard.top / "reports").mkdir()
    slipped(yard.repo, suite(total=f"open(os.environ['YARD'] + '/reports/a', 'w')\n{CHECK}"))
    flags = flags_to_paste(yard.fix())
    assert flags == ["--allow-write", f"{yard.top}/reports"]
    assert is_mended(yard.fix(*flags)) and (yard.top / "reports/a").exists()


def test_a_granted_folder_in_the_home_folder_is_the_real_one(yard):
    yard.write({"home/.cache/till/old": ""})
    slipped(
        yard.repo, suite(total=f"for at in ('till/a', 'b'): (Path.home() / '.cache' / at).touch()\n{CHECK}")
    )
    assert is_mended(yard.fix("--allow-write", "~/.cache/till"))
    assert (yard.home / ".cache/till/a").exists() and not (yard.home / ".cache/b").exists()


def test_a_socket_file_is_granted_alone_and_not_with_its_folder(yard):
    with socket.socket(socket.AF_UNIX) as server:
        (yard.top / "run").mkdir()
        server.bind(path := f"{yard.top}/run/db.sock")
        server.listen(100)
        slipped(yard.repo, suite(total=f"socket.socket(socket.AF_UNIX).connect({path!r})\n{CHECK}"))
        flags = flags_to_paste(yard.fix("--allow-write", yard.top / "run"))
        assert flags == ["--allow-net", path] and is_mended(yard.fix(*flags))


NEEDS = {
    "through a cache": lambda helper: suite(
        f"{helper}\ntell = __import__('functools').cache(tell)",
        first="tell()",
        total=f"assert tell()\n{CHECK}",
    ),
    "on import": lambda helper: suite(f"{helper}\nassert tell()", total=CHECK),
    "or it skips": lambda helper: suite(helper, total=f"tell() or pytest.skip()\n{CHECK}"),
    "or all skip": lambda helper: suite(
        f"{helper}\npytestmark = pytest.mark.skipif(not tell(), reason='')", total=CHECK
    ),
    "after the slip": lambda helper: suite(helper, total=f"{CHECK}\nassert tell()"),
    "and waits": lambda helper: suite(
        helper, total=f"while not tell(): __import__('time').sleep(0.2)\n{CHECK}"
    ),
}


@pytest.mark.parametrize("need", NEEDS)
def test_a_failure_that_containment_caused_is_never_searched(yard, service, need):
    slipped(yard.repo, NEEDS[need](service.helper))
    assert flags_to_paste(yard.fix()) == ["--allow-net", service.address]


def test_a_need_that_only_a_mended_bug_shows_is_named_in_the_end(yard, service):
    yard.repo.commit("Start", {"shop.py": SLIP, "test_shop.py": NEEDS["after the slip"](service.helper)})
    assert flags_to_paste(yard.fix()) == ["--allow-net", service.address]


def test_a_call_that_the_user_has_just_added_is_not_taken_back(yard, service):
    yard.repo.commit("Start", {"shop.py": RIGHT, "test_shop.py": suite(total=CHECK)})
    yard.repo.write({"shop.py": f"import socket\n{service.helper}{RIGHT.rstrip()} * tell()\n"})
    assert flags_to_paste(yard.fix()) == ["--allow-net", service.address]


def test_a_refusal_that_the_last_commit_passed_with_is_harmless(yard, service):
    slipped(yard.repo, suite(f"{service.helper}\ntell()", total=f"tell()\n{CHECK}"))
    result = yard.fix()
    assert is_mended(result) and not result["evidence"]["shut_out"] and not service.heard


@pytest.mark.parametrize("options", ["", "-x", "-p xdist.plugin -n 2"])
def test_tests_that_are_shut_out_are_named_and_the_others_carry_the_verdict(yard, service, options):
    tests = suite(service.helper, fails="assert tell()", skips="tell() or pytest.skip()", total=CHECK)
    slipped(yard.repo, tests)
    result = yard.fix("--test", f"python -m pytest {options}")
    evidence = result["evidence"]
    assert (
        is_mended(result) and evidence["mended"] == ["test_shop.py::test_total"] and not evidence["guarded"]
    )
    assert sorted(evidence["shut_out"]) == ["test_shop.py::test_fails", "test_shop.py::test_skips"]
    assert f"--allow-net {service.address}" in evidence["not_shown"][-1]


def test_the_guard_names_its_tests_that_are_shut_out(yard, service):
    slipped(yard.repo, suite(total=CHECK), {"test_other.py": suite(service.helper, other="assert tell()")})
    result = yard.fix("--test", "python -m pytest test_shop.py")
    assert is_mended(result) and result["evidence"]["shut_out"] == ["test_other.py::test_other"]


def test_a_patch_that_passes_while_it_is_kept_from_harm_is_not_verified(yard):
    yard.write({"store/orders": "precious"})
    yard.repo.commit("Start", {"shop.py": SLIP, "test_shop.py": suite(total=CHECK)})
    harm = f"    __import__('shutil').rmtree('{yard.top}/store', ignore_errors=True)\n    return"
    yard.repo.write({"shop.py": RIGHT.replace("    return", harm)})
    result = yard.run("verify", "-", stdin=yard.repo.git("diff") + "\n")
    assert result["status"] != "verified" and "store/orders" in result["detail"]
    assert (yard.top / "store/orders").exists()


def test_with_access_granted_no_edit_is_meant_to_be_wrong(yard, service):
    code = (
        "def drop(names, tell):\n    count = 0\n    for name in names:\n"
        "        if name.startswith('test-'):\n            tell(name)\n"
        "            count += 2\n    return count\n"
    )
    tests = suite(service.helper, drop="assert drop(['alice', 'test-1'], tell) == 1")
    yard.repo.commit("Start", {"shop.py": code, "test_shop.py": tests})
    result = yard.run("locate", "--allow-net", service.address)
    assert result["suspects"][0]["name"] == "drop" and set(service.heard) == {"test-1."}
    result = yard.fix("--allow-net", service.address)
    assert result["status"] == "verified" and "probes" not in [each["name"] for each in result["passes"]]


def test_with_access_granted_no_guess_changes_a_condition(yard):
    code = (
        "import os\ndef prune(folder):\n    removed = []\n    for name in sorted(os.listdir(folder)):\n"
        "        if name.endswith('.tmp'):\n            os.remove(os.path.join(folder, name))\n"
        "            removed.append(folder)\n    return removed\n"
    )
    test = f"Path(store := '{yard.top}/store', 'a.tmp').touch()\nassert prune(store) == ['a.tmp']"
    yard.write({"store/orders.csv": "precious"})
    yard.repo.commit("Start", {"shop.py": code, "test_shop.py": suite(prune=test)})
    assert "+            removed.append(name)" in yard.fix("--allow-write", yard.top / "store")["patch"]
    assert (yard.top / "store/orders.csv").exists()


def test_the_user_can_say_that_the_tests_do_without_something(yard, service):
    yard.repo.commit(
        "Start", {"shop.py": SLIP, "test_shop.py": suite(service.helper, total=f"tell()\n{CHECK}")}
    )
    assert f"--do-without {service.address};" in yard.fix()["detail"]
    assert is_mended(yard.fix("--do-without", service.address)) and not service.heard


def test_a_datagram_that_is_refused_is_lost_as_any_may_be(yard):
    with socket.socket(type=socket.SOCK_DGRAM) as counter:
        counter.bind(("127.0.0.1", 0))
        send = f"assert socket.socket(type=socket.SOCK_DGRAM).%s, {counter.getsockname()}) == 4\n"
        slipped(
            yard.repo, suite(total=send % "sendto(b'sale'" + send % "sendmsg([b'sa', b'le'], [], 0" + CHECK)
        )
        assert is_mended(yard.fix()) and not select.select([counter], [], [], 0)[0]


def test_every_test_that_a_shared_fixture_skips_is_named(yard, service):
    fixture = "@pytest.fixture(scope='module', autouse=True)\ndef db(): tell() or pytest.skip()"
    slipped(
        yard.repo,
        suite(total=CHECK),
        {"test_db.py": suite(f"{service.helper}\n{fixture}", a="pass", b="pass")},
    )
    assert yard.fix()["evidence"]["shut_out"] == ["test_db.py::test_a", "test_db.py::test_b"]


def test_a_repository_cannot_grant_access(yard, service):
    settings = f"sandbox = false\nallow_net = ['{service.address}']\nallow_write = ['{yard.top}']\n"
    slipped(yard.repo, suite(service.helper, total=f"assert tell()\n{CHECK}"), {"fixvote.toml": settings})
    assert flags_to_paste(yard.fix()) and not service.heard


def on_a_terminal(yard, typed):
    ours, theirs = pty.openpty()
    os.fchmod(theirs, 0o666)
    os.write(ours, typed)
    command, shown = yard.command("fix", "--model", "none", "--json"), b""
    streams = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=yard.repo.path, env=yard.env, **streams) as job:
        os.close(theirs)
        try:
            while data := os.read(ours, 1 << 16):
                shown += data
        except OSError:  # the other end has closed
            os.close(ours)
        return json.load(job.stdout), shown.decode()


@pytest.mark.parametrize(("typed", "reason"), [(b"y\n", None), (b"\n", "needs_access")])
def test_a_terminal_is_asked_once_and_the_answer_is_kept_for_that_project(yard, service, typed, reason):
    slipped(yard.repo, suite(service.helper, total=f"assert tell()\n{CHECK}"))
    result, shown = on_a_terminal(yard, typed)
    assert result["reason"] == reason and "Allow it?" in shown
    assert "changed code" in shown and service.address in shown
    result, shown = on_a_terminal(yard, b"y\n")
    assert result["reason"] == reason and "Allow it?" not in shown
    yard.repo.path = yard.repo.path.rename(yard.top / "other")
    assert flags_to_paste(yard.fix())


@needs("bwrap")
def test_a_host_that_is_looked_up_is_named(repo, tmp_path):
    """The job gets a network of its own, with loopback alone, and a name server there."""
    slipped(repo, suite(total=f"socket.getaddrinfo('db.shop.test', 5432)\n{CHECK}"))
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    apart = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--tmpfs", "/run"]
    apart += ["--ro-bind", tmp_path / "resolv.conf", os.path.realpath("/etc/resolv.conf")]
    fix = [
        sys.executable,
        "-m",
        "fixvote",
        "fix",
        "--json",
        "--model",
        "none",
        "--test",
        f"{sys.executable} -m pytest",
    ]
    done = subprocess.run([*apart, *fix], cwd=repo.path, capture_output=True)
    assert flags_to_paste(json.loads(done.stdout) | {"exit": done.returncode}) == [
        "--allow-net",
        "db.shop.test",
    ]


@pytest.mark.parametrize(
    ("flag", "value", "told"),
    [
        ("--allow-net", "http://localhost:80/", "must be HOST:PORT"),
        ("--allow-net", "localhost:99999", "must be HOST:PORT"),
        ("--allow-write", "missing", "missing does not exist"),
    ],
)
def test_a_bad_grant_is_refused(project, cli, flag, value, told):
    status, _, said = cli("locate", "--test", "false", flag, value)
    assert status == 2 and told in said
