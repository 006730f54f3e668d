"""Containment on macOS: a profile for `sandbox-exec`."""

import json
import re
import subprocess
from collections.abc import Iterable

from fixvote.sandbox.policy import Policy
from fixvote.support.values import host_and_port, is_socket_name

_RULES = r"""(version 1)
(allow default)
(deny file-write* network-outbound signal appleevent-send lsopen user-preference-write job-creation)
(allow signal (target same-sandbox))
(allow file-write-data (regex #"^/dev/(null|zero|u?random|tty|ptmx|dtracehelper|fd/[0-9]+)$"))
(allow pseudo-tty)
(allow file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow network-outbound (remote ip "localhost:*"))"""
_NAME_SERVICE = "/private/var/run/mDNSResponder"


def prefix(policy: Policy) -> list[str]:
    """The words to put before a command."""
    sockets = subprocess.run(["/usr/sbin/netstat", "-an"], capture_output=True, text=True, check=True).stdout
    return ["/usr/bin/sandbox-exec", "-p", profile(policy, ports_in_use(sockets))]


def ports_in_use(netstat: str) -> set[int]:
    listening = r"(?m)^(?:tcp\d*\s+\d+\s+\d+\s+\S+\.(\d+)\s.*LISTEN|udp\d*\s+\d+\s+\d+\s+\S+\.(\d+)\s)"
    return {int(tcp or udp) for tcp, udp in re.findall(listening, netstat)}


def profile(policy: Policy, taken: Iterable[int]) -> str:
    """A later rule overrides an earlier one.

    Seatbelt cannot tell whose port is reached, so it is told which were `taken` before the run started.
    """
    rules = [_RULES, *(f'(deny network-outbound (remote ip "localhost:{port}"))' for port in sorted(taken))]
    rules += [f"(allow file-write* (subpath {_quoted(path)}))" for path in policy.writable]
    rules += [
        f"(allow network-outbound (remote unix-socket (subpath {_quoted(path)})))" for path in policy.own
    ]
    for address in policy.net:
        if is_socket_name(address):
            rules.append(f"(allow network-outbound (remote unix-socket (literal {_quoted(address)})))")
            continue
        # Seatbelt knows only two hosts: this one, and any.
        host, port = host_and_port(address)
        is_local = host in ("localhost", "::1") or host.startswith("127.")
        rules.append(
            f'(allow network-outbound (remote ip "{"localhost" if is_local else "*"}:{port or "*"}"))'
        )
        rules += [] if is_local else [f"(allow network-outbound (literal {_quoted(_NAME_SERVICE)}))"]
    return "\n".join(rules)


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
