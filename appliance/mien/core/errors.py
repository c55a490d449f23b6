"""Errors that the user can correct."""

import sys


class MienError(Exception):
    """Printed without a traceback. The message has one line per fault, and names the cause."""


class DamagedInputError(MienError):
    """Raised after all readable data of an input has been yielded."""


def log_error(message: str) -> None:
    print(message, file=sys.stderr)
