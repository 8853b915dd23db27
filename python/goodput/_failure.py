"""What every exception of the package has."""

from typing import Any, ClassVar


class GoodputError(Exception):
    """A command failed. The text says why, and what to try."""

    code: ClassVar[str | None] = None
    """The error_code of the JSON."""
    _by_code: ClassVar[dict[str, type["GoodputError"]]] = {}

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result: Any = result
        """What the command would have returned, with all that it measured; or None."""

    def __init_subclass__(cls, code: str | None = None) -> None:
        if code is not None:
            cls.code = code
            cls._by_code[code] = cls

    @classmethod
    def of(cls, code: str | None, message: str, result: object = None) -> "GoodputError":
        """The exception for an error_code."""
        return cls._by_code.get(code or "", cls._by_code["other"])(message, result)


class CrashedError(GoodputError):
    """The program could not be started, or ended without a result."""


class DeadlineError(GoodputError):
    """The command was stopped because its deadline had passed."""
