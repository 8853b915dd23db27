"""Stored results: the commands of `goodput history`."""

from . import start
from ._waiting import blocking

list = blocking(start.history_list)
studies = blocking(start.history_studies)
show = blocking(start.history_show)
diff = blocking(start.history_diff)
rerun = blocking(start.history_rerun)
edit = blocking(start.history_edit)
delete = blocking(start.history_delete)
import_ = blocking(start.history_import)
export = blocking(start.history_export)
path = blocking(start.history_path)
