"""The names that the server answers to. Under any other, a page of another site could pass for ours."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from functools import lru_cache

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)


class Hosts:
    def __init__(self, listening: str = "127.0.0.1", allowed: Iterable[str] = ()) -> None:
        address, own = _address(listening), socket.gethostname()
        self.local = address.is_loopback if address else listening == "localhost"
        names = ("localhost", listening, *allowed, *(() if self.local else (own, f"{own}.local")))
        self._names = set(map(_name, names)) - {""}
        # For a link, which cannot lead to every address at once.
        self.shown = own if address and address.is_unspecified else listening
        self.include = lru_cache(64)(self._include)

    def _include(self, header: str) -> bool:
        """An address is always ours: only a name can be pointed here by someone else."""
        return (name := _name(header)) in self._names or _address(name) is not None


def _name(host: str) -> str:
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]).removesuffix(".") if found else ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
