import os
import shutil
import time

import pytest

TIMEOUT = 30 * float(os.environ.get("MIEN_TEST_SLOWNESS", 1))
"""Seconds. MIEN_TEST_SLOWNESS scales it for an emulator."""


def require(is_available, description):
    """Skip the test if a prerequisite is missing, or fail it in CI, which installs every prerequisite."""
    if not is_available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"requires {description}")


def find_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    require(path, f"the program {name}")
    return path


def wait_until(condition):
    """Poll `condition` and return its first truthy result."""
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {TIMEOUT:.0f} s"
        time.sleep(0.02)
    return result
