"""From keyword arguments to a command line, in which no text can become a flag."""

import os
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, TypeAlias

Time: TypeAlias = float | timedelta | str
"""Seconds, or as the flag takes it: "500ms"."""
Rate: TypeAlias = float | str
"""Bit/s, or as the flag takes it: "100M"."""
Size: TypeAlias = int | str
"""Bytes, or as the flag takes it: "64K"."""
Date: TypeAlias = date | timedelta | str
"""A day or a time, or an age."""
File: TypeAlias = str | os.PathLike[str]
Pairs: TypeAlias = Mapping[str, object] | Sequence[str]
Varied: TypeAlias = Mapping[str, object] | Sequence[str]
"""{"streams": [1, 2, 4], "window": "8K..2M"}"""

_VARIABLES = {
    "history_file": "GOODPUT_HISTORY",
    "password": "GOODPUT_PASSWORD",
    "token": "GOODPUT_TOKEN",
}
_OWN = {"on_event", "deadline", *_VARIABLES}
# To these, "-" would be standard input or output, which the package uses itself.
_PATHS = {"files", "hosts_file", "output"}


def _plain(value: Any) -> object:
    """An enum's value, and numpy's numbers and arrays as Python's."""
    if isinstance(value, Enum):
        return value.value
    return value.tolist() if hasattr(value, "tolist") else value


def _text(name: str, value: object) -> str:
    if name in _PATHS and isinstance(value, str | os.PathLike):
        return os.path.abspath(value)
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return _text(name, value.total_seconds()) + "s"
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, float | Decimal):
        # goodput reads no exponent.
        return format(Decimal(str(value)).normalize(), "f")
    if isinstance(value, bytes | Mapping) or value is None:
        raise TypeError(f"{name} cannot be {type(value).__name__}")
    return str(value)


def _each(value: object) -> list[object]:
    value = _plain(value)
    if isinstance(value, str | bytes):
        return [value]
    # Not any iterable: a network of addresses is one value.
    if isinstance(value, Sequence | AbstractSet | Iterator | ValuesView):
        return [_plain(one) for one in value]
    return [value]


def _pair(name: str, key: str, value: object) -> str:
    texts = [_text(name, one) for one in _each(value)]
    if "=" in key or (len(texts) > 1 and any("," in text for text in texts)):
        raise ValueError(f"{name}: a key cannot hold '=', nor a value in a list ','")
    return f"{key.replace('_', '-') if name == 'vary' else key}={','.join(texts)}"


def _flags(name: str, value: object) -> list[str]:
    flag = "--hosts" if name == "hosts_file" else "--" + name.rstrip("_").replace("_", "-")
    value = _plain(value)
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, Mapping):
        return [f"{flag}={_pair(name, key, one)}" for key, one in value.items()]
    return [f"{flag}={_text(name, one)}" for one in _each(value)]


def command_line(
    command: str, positionals: Sequence[str], given: Mapping[str, Any], *output: str
) -> list[str]:
    words = command.split()
    for name, value in given.items():
        if name not in _OWN and name not in positionals:
            words += _flags(name, value)
    words += [*output, "--"]
    for name in positionals:
        words += [_text(name, one) for value in _each(given[name]) for one in _each(value)]
    return words


def environment(given: Mapping[str, Any]) -> dict[str, str]:
    if given["history_file"] == "":
        raise ValueError("history_file is empty; leave it out for the user's own history")
    return {
        variable: os.fspath(given[name])
        for name, variable in _VARIABLES.items()
        if given.get(name) is not None
    }
