"""A progress bar that appears only once work has turned out to be long."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 2.0  # seconds of work before a bar appears


def track(items: Iterable[T], total: int, description: str | None) -> Iterator[T]:
    """Yield `items`, with a bar on standard error if they take long and have a description."""
    remaining = iter(items)
    deadline = time.monotonic() + PATIENCE
    for done, item in enumerate(remaining, start=1):
        yield item
        if description is not None and done < total and time.monotonic() > deadline:
            from rich.console import Console
            from rich.progress import Progress

            with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
                task = bar.add_task(description, total=total, completed=done)
                for later in remaining:
                    yield later
                    bar.advance(task)
                bar.update(task, completed=total)  # `total` may have been only a bound
            return
