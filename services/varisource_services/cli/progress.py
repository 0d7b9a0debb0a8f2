"""Showing long work on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from varisource.progress import Progress


@contextmanager
def show_progress() -> Iterator[Progress]:
    """A live bar on a terminal; elsewhere one line per step, which suits a log."""
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    live = console.is_terminal
    with bars.Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task = bar.add_task("", total=1)

        def report(share: float, step: str) -> None:
            if not live and step != bar.tasks[0].description:
                console.out(f"{share:4.0%} {step}", highlight=False)
            bar.update(task, completed=share, description=step)

        yield report
