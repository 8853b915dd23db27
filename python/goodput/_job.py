"""A command that runs, and then has a result."""

import inspect
from collections.abc import Generator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from ._arguments import command_line
from ._decode import decode
from ._running import Running

Event = TypeVar("Event")
Result = TypeVar("Result")

_FAILURE = {"schema", "error", "error_code"}


class Job(Running[Event], Generic[Event, Result]):
    """A running command.

    `for` and `async for` give its events, and result() or `await` its result. Leaving `with` or
    `async with` stops it.
    """

    def __init__(
        self,
        command: str,
        positionals: Sequence[str],
        given: Mapping[str, Any],
        result: object,
        events: tuple[object, str] | None = None,
    ) -> None:
        self._result, self._events, self._on_event = result, events, given.get("on_event")
        if inspect.iscoroutinefunction(self._on_event):
            raise TypeError("on_event is not awaited; use 'async for' on a job of goodput.start")
        if command == "test" and given.get("repeat", 1) is None:
            raise TypeError("repeat must be the number of runs")
        output = ["--json-stream"] if events else ["--json"] if result else []
        super().__init__(command_line(command, positionals, given, *output), given, bool(events))

    def _item(self, document: dict[str, Any]) -> Event | None:
        if not self._events or "event" not in document:
            return None
        event: Event | None = decode(self._events[0], document)
        if event is not None and self._on_event:
            self._on_event(event)
        return event

    def _outcome(self) -> Result:
        exit_code, document = self._process.exit_code.result(), self._parse(self._process.last)
        is_object = isinstance(document, dict)
        if self._events and is_object and "event" in document:
            document = document["data"] if document["event"] == self._events[1] else None
        if document is None and (self._result or exit_code != 0):
            raise self._failure(None)
        error = document.get("error") if isinstance(document, dict) else None
        # What predict prints without a run that fits is no prediction.
        if error and (document.keys() <= _FAILURE or "test_to_run" in document):
            raise self._failure(document)
        result: Result = decode(self._result, document)
        # A stored run that failed is shown with exit code 0.
        if self._process.is_late or (error and exit_code != 0):
            raise self._failure(document, result)
        return result

    def result(self) -> Result:
        """Waits for the end. An exception meanwhile, such as KeyboardInterrupt, stops the job."""
        with self:
            for _ in self:
                pass
        return self._outcome()

    async def _wait(self) -> Result:
        async with self:
            async for _ in self:
                pass
        return self._outcome()

    def __await__(self) -> Generator[Any, None, Result]:
        return self._wait().__await__()
