"""From JSON to the classes of results.py, by their annotations."""

import copy
import re
import types
import typing
from datetime import datetime
from functools import cache
from typing import Any


class Record:
    """An object of goodput's JSON."""

    def to_dict(self) -> dict[str, Any]:
        """As goodput printed it, ready for json.dumps."""
        printed: dict[str, Any] = vars(self)["_json"]
        return copy.deepcopy(printed)


@cache
def _fields(record: Any) -> list[tuple[str, str, object]]:
    """Each field's name in Python and in JSON, and its type."""
    hints = typing.get_type_hints(record)
    return [(name, name.rstrip("_"), kind) for name, kind in hints.items()]


def _is_record(kind: object) -> typing.TypeGuard[type]:
    return typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Record)


def _misfit(record: type, value: dict[str, Any]) -> int:
    """How many names only one of the two has."""
    return len(value.keys() ^ {key for _, key, _ in _fields(record)})


def _choose(kinds: tuple[object, ...], value: object) -> object:
    """The member of a union that a value is. None for an event that this version lacks."""
    records = [kind for kind in kinds if _is_record(kind)]
    if len(records) < 2 or not isinstance(value, dict):
        return next(kind for kind in kinds if kind is not types.NoneType)
    if "event" in value:
        tag = (value["event"],)
        return next((one for one in records if typing.get_args(_fields(one)[0][2]) == tag), None)
    return min(records, key=lambda record: _misfit(record, value))


def _time(text: str) -> datetime:
    # Before 3.11, Python reads no Z and only three or six decimals.
    text = re.sub(r"\.(\d+)", lambda digits: f".{digits[1]:0<6.6}", text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def decode(kind: object, value: Any) -> Any:
    if value is None or kind is None:
        return None
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return decode(_choose(inner, value), value)
    if origin is list:
        return [decode(inner[0], item) for item in value]
    if kind is datetime:
        return _time(value)
    if _is_record(kind):
        record = kind(**{name: decode(own, value.get(key)) for name, key, own in _fields(kind)})
        vars(record)["_json"] = value
        return record
    return value
