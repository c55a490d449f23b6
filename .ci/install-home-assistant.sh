#!/bin/bash
# Provides the Pi's Python version as build/python3.13/bin/python3.13, and Home Assistant in build/home-assistant.
set -euo pipefail
cd "$(dirname "$0")/.."
python=build/python3.13/bin/python3.13
if [[ ! -x $python ]]; then
    # Home Assistant requires 3.13.2 or later.
    if python3.13 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 13, 2))' 2>/dev/null; then
        mkdir -p "$(dirname $python)"
        ln -sf "$(python3.13 -c 'import sys; print(sys.executable)')" $python
    elif command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$PWD/build/python3.13" --channel conda-forge 'python>=3.13.2,<3.14'
    else
        echo 'Install Python 3.13.2 or later as python3.13, or install micromamba.' >&2
        exit 1
    fi
fi
venv=build/home-assistant
[[ -x $venv/bin/uv ]] || { $python -m venv $venv && $venv/bin/pip install --quiet uv; }
$venv/bin/uv pip install --quiet --python $venv --require-hashes -r requirements/home-assistant.txt
