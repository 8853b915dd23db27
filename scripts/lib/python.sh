# shellcheck shell=bash

# Installs Python's test runner, linter, type checker and maturin, and sets `python` to run them.
scripts/install-packages python3 python3-venv
python=$PWD/target/python-tools/bin/python
[ -x "$python" ] || /usr/bin/python3 -m venv target/python-tools
"$python" -m pip install --quiet --requirement python/requirements-dev.txt
