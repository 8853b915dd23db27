"""What a job and a server share: following them, with or without asyncio, and ending them."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._arguments import environment
from ._failure import CrashedError, DeadlineError, GoodputError
from ._process import Process

if TYPE_CHECKING:
    from typing_extensions import Self

Item = TypeVar("Item")


class Running(Generic[Item]):
    def __init__(self, words: list[str], given: Mapping[str, Any], by_line: bool) -> None:
        limit = given["deadline"]
        seconds = limit.total_seconds() if isinstance(limit, timedelta) else limit
        deadline = None if seconds is None else float(seconds)
        self._process = Process(words, environment(given), deadline, by_line)

    def _item(self, document: dict[str, Any]) -> Item | None:
        raise NotImplementedError

    def _failure(self, document: object, result: object = None) -> GoodputError:
        """Why it ended without what was asked for."""
        process = self._process
        if process.is_late:
            return DeadlineError("goodput was stopped at its deadline", result)
        if isinstance(document, dict) and document.get("error"):
            own = document.get("error_code")
            # A watch has no other ending, and so calls that a lack of data.
            own = "interrupted" if process.is_cancelled and own == "no-data" else own
            return GoodputError.of(own, document["error"], result)
        code = process.exit_code.result()
        if process.is_cancelled and (code >= 0 or process.was_killed):
            return GoodputError.of("interrupted", "goodput was stopped before it had a result")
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

    @contextmanager
    def _cancelled_by_exceptions(self) -> Iterator[None]:
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException:
            self.cancel()
            raise

    def _check_end(self) -> None:
        """Raises for a bad ending that no result will tell of."""

    def __iter__(self) -> Iterator[Item]:
        with self._cancelled_by_exceptions():
            while (taken := self._process.take()) is not None:
                if isinstance(taken, bytes):
                    yield from self._items(taken)
                else:
                    taken.result()
        self._check_end()

    async def __aiter__(self) -> AsyncIterator[Item]:
        with self._cancelled_by_exceptions():
            while (taken := self._process.take()) is not None:
                if isinstance(taken, bytes):
                    for item in self._items(taken):
                        yield item
                else:
                    await asyncio.wrap_future(taken)
        self._check_end()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        self.cancel()
        self._process.exit_code.result()
        if raised is None:
            self._check_end()

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, raised: object, *_: object) -> None:
        self.cancel()
        await asyncio.wrap_future(self._process.exit_code)
        if raised is None:
            self._check_end()
