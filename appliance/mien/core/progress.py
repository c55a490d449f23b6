"""A progress bar that is shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the completed amount, from 0 to `total`."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda completed: bar.update(task, completed=completed)
