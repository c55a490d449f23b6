#!/bin/bash
# Creates a virtual environment from the lock, then runs the tests. Arguments go to pytest.
# PYTHON selects the interpreter (python3), and VENV the environment's directory (.venv).
set -euo pipefail
cd "$(dirname "$0")"
venv=${VENV:-.venv}
unset PYTHONDONTWRITEBYTECODE
[[ -x $venv/bin/uv ]] || { "${PYTHON:-python3}" -m venv "$venv" && "$venv/bin/pip" install --quiet uv; }
"$venv/bin/uv" pip install --quiet --python "$venv" --require-hashes -r requirements/dev.txt
"$venv/bin/uv" pip install --quiet --python "$venv" --no-deps --reinstall --editable .
"$venv/bin/pytest" "$@"
