"""Argument types that several commands share."""

import re
from argparse import ArgumentTypeError


def parse_version(text: str) -> str:
    if not re.fullmatch(r"v?\d{1,9}(\.\d{1,9}){0,3}", text, re.ASCII):
        raise ArgumentTypeError("a version is up to four numbers with dots between, such as 2 or 1.4.0")
    return text.removeprefix("v")
