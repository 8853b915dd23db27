"""What a job and a server share: following them, with or without asyncio, and ending them."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._arguments import environment
from ._failure import CrashedError, DeadlineError, GoodputError
from ._process import Process

if TYPE_CHECKING:
    from typing_extensions import Self

Item = TypeVar("Item")


class Running(Generic[Item]):
    def __init__(self, words: list[str], given: Mapping[str, Any], by_line: bool) -> None:
        self._process = Process(words, environment(given), given["deadline"], by_line)

    def _item(self, document: dict[str, Any]) -> Item | None:
        raise NotImplementedError

    def _failure(self, document: object, result: object = None) -> GoodputError:
        """Why it ended without what was asked for."""
        process = self._process
        if process.is_late:
            return DeadlineError("goodput was stopped at its deadline", result)
        if isinstance(document, dict) and document.get("error"):
            return GoodputError.of(document.get("error_code"), document["error"], result)
        if process.is_cancelled:
            return GoodputError.of("interrupted", "goodput was stopped before it had a result")
        code = process.exit_code.result()
        said = b"".join(process.messages).decode(errors="replace").strip()
        if code in (1, 2) and said.startswith("goodput: "):
            return GoodputError.of("usage" if code == 2 else None, said.removeprefix("goodput: "))
        how = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
        return CrashedError(f"goodput {how} and gave no result" + (f": {said}" if said else ""))

    @staticmethod
    def _parse(line: bytes) -> Any:
        try:
            return json.loads(line)
        except ValueError:
            return None

    def _items(self, line: bytes) -> list[Item]:
        document = self._parse(line)
        item = self._item(document) if isinstance(document, dict) else None
        return [] if item is None else [item]

    @property
    def pid(self) -> int:
        """The id of goodput's process."""
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return not self._process.exit_code.done()

    def cancel(self) -> None:
        """Asks it to stop, as Ctrl-C does, and returns at once. Any thread may call it."""
        self._process.cancel()

    def __iter__(self) -> Iterator[Item]:
        while (taken := self._process.take()) is not None:
            if isinstance(taken, bytes):
                yield from self._items(taken)
            else:
                taken.result()

    async def __aiter__(self) -> AsyncIterator[Item]:
        while (taken := self._process.take()) is not None:
            if isinstance(taken, bytes):
                for item in self._items(taken):
                    yield item
            else:
                await asyncio.wrap_future(taken)

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        self._process.exit_code.result()

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.cancel()
        await asyncio.wrap_future(self._process.exit_code)
