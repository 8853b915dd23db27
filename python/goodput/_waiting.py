"""Makes the functions of start.py wait, with the same signature and help."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ._job import Job
from ._server import Server

P = ParamSpec("P")
Result = TypeVar("Result")


def blocking(start: Callable[P, Job[Any, Result]]) -> Callable[P, Result]:
    @wraps(start)
    def wait(*args: P.args, **kwargs: P.kwargs) -> Result:
        return start(*args, **kwargs).result()

    # pickle finds a function by these.
    name = start.__name__.replace("history_import", "history_import_")
    wait.__qualname__ = name.removeprefix("history_")
    wait.__module__ = "goodput.history" if name.startswith("history_") else "goodput"
    # Or pytest would collect `test` from each module that imports it.
    vars(wait)["__test__"] = False
    return wait


def awaitable(start: Callable[P, Job[Any, Result]]) -> Callable[P, Coroutine[Any, Any, Result]]:
    @wraps(start)
    async def wait(*args: P.args, **kwargs: P.kwargs) -> Result:
        return await start(*args, **kwargs)

    wait.__module__ = "goodput.aio"
    return wait


def listening(start: Callable[P, Server]) -> Callable[P, Server]:
    @wraps(start)
    def wait(*args: P.args, **kwargs: P.kwargs) -> Server:
        return start(*args, **kwargs).__enter__()

    return wait
