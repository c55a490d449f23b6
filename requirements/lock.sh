#!/bin/bash
# Writes the lock files, with hashes and without an index URL. Pass --upgrade to update the pinned versions.
set -euo pipefail
cd "$(dirname "$0")/.."
write_lock() { uv pip compile --quiet --generate-hashes --no-annotate --custom-compile-command requirements/lock.sh "$@"; }
write_lock pyproject.toml --universal --python-version 3.11 --extra tools --extra dask --group dev -o requirements/dev.txt "$@"
write_lock pyproject.toml --python-version 3.13 --python-platform aarch64-manylinux_2_39 --only-binary :all: \
    --no-emit-package numpy -o requirements/device.txt "$@"
write_lock requirements/home-assistant.in --python-version 3.13.2 --python-platform linux -o requirements/home-assistant.txt "$@"
