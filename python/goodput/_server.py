"""A running `goodput serve`."""

import asyncio
from collections.abc import Mapping
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any

from ._arguments import command_line
from ._decode import decode
from ._failure import GoodputError
from ._running import Running
from .results import Run, ServerPort, ServerPorts

if TYPE_CHECKING:
    from typing_extensions import Self


class Server(Running[Run]):
    """A running server.

    `for` and `async for` give each test that it has served. Entering `with` or `async with` waits
    until it listens, and leaving stops it.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        unnamed = [name for name in ("iperf2_port", "nuttcp_port") if given[name] is None]
        self._may_skip = [name.removesuffix("_port") for name in unnamed]
        self._loopback = "::1" if given["ipv6"] else "127.0.0.1"
        if given["port"] == 0:
            given = {**given, **dict.fromkeys(unnamed, 0)}
        super().__init__(command_line("serve", [], given, "--json", "--print-ports"), given, True)

    def _item(self, document: dict[str, Any]) -> Run | None:
        return decode(Run, document) if "role" in document else None

    def _check_end(self) -> None:
        if self._process.exit_code.result() != 0 or self._process.is_late:
            last = self._parse(self._process.last)
            raise self._failure(None if isinstance(last, dict) and "role" in last else last)

    @property
    def listening(self) -> list[ServerPort]:
        """Each protocol's address and port. It waits until they are open."""
        document = self._parse(self._process.first.result())
        if not isinstance(document, dict) or "listening" not in document:
            raise self._failure(document)
        ports: ServerPorts = decode(ServerPorts, document)
        for skipped in ports.skipped:
            if skipped.protocol not in self._may_skip:
                raise GoodputError.of(skipped.error_code, skipped.error)
        return ports.listening

    @property
    def port(self) -> int:
        """iperf3's port, or else the first. Each port serves all three protocols."""
        return self.listening[0].port

    @property
    def target(self) -> str:
        """What a test from this host names to reach it."""
        address = ip_address(self.listening[0].address)
        host = self._loopback if address.is_unspecified else str(address)
        host = f"[{host}]" if ":" in host else host
        protocol = self.listening[0].protocol
        return f"{'' if protocol == 'iperf3' else protocol + '://'}{host}:{self.port}"

    def stop(self) -> None:
        """Ends it and its running tests, and waits for that."""
        self.__exit__(None)

    def __enter__(self) -> "Self":
        try:
            _ = self.listening
        except BaseException as error:
            self.__exit__(error)
            raise
        return self

    async def __aenter__(self) -> "Self":
        try:
            await asyncio.wrap_future(self._process.first)
            _ = self.listening
        except BaseException as error:
            await self.__aexit__(error)
            raise
        return self
