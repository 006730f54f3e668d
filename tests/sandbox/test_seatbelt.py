"""Seatbelt runs only on macOS, so these check the profile's text."""

from fixvote.sandbox.policy import Policy
from fixvote.sandbox.seatbelt import ports_in_use, profile

NETSTAT = """Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp46      0      0  *.8080                 *.*                    LISTEN
tcp6       0      0  ::1.50123              ::1.5432               ESTABLISHED
udp4       0      0  *.8125                 *.*
udp4       0      0  *.*                    *.*
"""


def test_ports_that_are_taken_are_refused_unless_granted():
    assert ports_in_use(NETSTAT) == {5432, 8080, 8125}
    rules = profile(
        Policy("seatbelt", ["/own"], net=["localhost:5432", "/run/db"]), {5432, 8080}
    ).splitlines()
    # A later rule overrides an earlier one.
    order = [
        '(allow network-outbound (remote ip "localhost:*"))',
        '(deny network-outbound (remote ip "localhost:5432"))',
        '(deny network-outbound (remote ip "localhost:8080"))',
        '(allow network-outbound (remote unix-socket (subpath "/own")))',
        '(allow network-outbound (remote ip "localhost:5432"))',
        '(allow network-outbound (remote unix-socket (literal "/run/db")))',
    ]
    assert [rule for rule in rules if "network-outbound (" in rule] == order


def test_a_path_stays_text():
    rules = profile(Policy("seatbelt", ['/café "x")) (allow default'], write=["/a\\b"]), ()).splitlines()
    assert [rule for rule in rules if "(subpath" in rule and "file-write" in rule] == [
        '(allow file-write* (subpath "/café \\"x\\")) (allow default"))',
        '(allow file-write* (subpath "/a\\\\b"))',
    ]
