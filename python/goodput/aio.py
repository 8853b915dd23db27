"""The commands as coroutines. Cancelling the task stops the command."""

from . import start
from ._waiting import awaitable

test = awaitable(start.test)
repeat = awaitable(start.repeat)
sweep = awaitable(start.sweep)
compare = awaitable(start.compare)
diagnose = awaitable(start.diagnose)
capacity = awaitable(start.capacity)
watch = awaitable(start.watch)
mesh = awaitable(start.mesh)
trace = awaitable(start.trace)
predict = awaitable(start.predict)
history_list = awaitable(start.history_list)
history_studies = awaitable(start.history_studies)
history_show = awaitable(start.history_show)
history_diff = awaitable(start.history_diff)
history_rerun = awaitable(start.history_rerun)
history_edit = awaitable(start.history_edit)
history_delete = awaitable(start.history_delete)
history_import = awaitable(start.history_import)
history_export = awaitable(start.history_export)
history_path = awaitable(start.history_path)
serve = start.serve
"""For `async with`."""
