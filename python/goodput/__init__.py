"""Tells how fast a network path really is, and why it isn't faster.

    run = goodput.test("nas", time=5, down=True)
    print(run.down.bits_per_second)

Each function runs the program goodput in a process of its own, and has its flags as keyword
arguments. goodput.start has them without the wait, and goodput.aio for asyncio.
"""

from . import _waiting
from . import aio as aio
from . import history as history
from . import start as start
from ._failure import CrashedError as CrashedError
from ._failure import DeadlineError as DeadlineError
from ._failure import GoodputError as GoodputError
from ._job import Job as Job
from ._program import program as program
from ._server import Server as Server
from .errors import *
from .results import *

test = _waiting.blocking(start.test)
repeat = _waiting.blocking(start.repeat)
sweep = _waiting.blocking(start.sweep)
compare = _waiting.blocking(start.compare)
diagnose = _waiting.blocking(start.diagnose)
capacity = _waiting.blocking(start.capacity)
watch = _waiting.blocking(start.watch)
mesh = _waiting.blocking(start.mesh)
trace = _waiting.blocking(start.trace)
predict = _waiting.blocking(start.predict)
serve = _waiting.listening(start.serve)
