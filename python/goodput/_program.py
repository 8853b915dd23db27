"""Finding the program that was installed with the package."""

import os
import sysconfig
from functools import cache
from importlib import metadata
from pathlib import Path

from ._failure import CrashedError

_NAME = f"goodput{sysconfig.get_config_var('EXE') or ''}"


@cache
def _installed() -> Path:
    site = Path(__file__).parent.parent
    listed = [
        Path(str(file.locate()))
        for found in metadata.distributions(name="goodput", path=[str(site)])
        for file in found.files or []
        if file.name == _NAME
    ]
    # pip's --target moves the program without listing its new place.
    for path in [site / "bin" / _NAME, *listed, Path(sysconfig.get_path("scripts"), _NAME)]:
        if path.is_file():
            return path.resolve()
    raise CrashedError("the program goodput is missing; install again, or set GOODPUT_BINARY")


def program() -> Path:
    """The program that the package runs: its own, unless GOODPUT_BINARY names another."""
    named = os.environ.get("GOODPUT_BINARY")
    return Path(named) if named else _installed()
