"""`python -m goodput` is the program."""

import os
import subprocess
import sys

from ._program import program

if __name__ == "__main__":
    words = [str(program()), *sys.argv[1:]]
    if sys.platform == "win32":
        sys.exit(subprocess.call(words))
    os.execv(words[0], words)
