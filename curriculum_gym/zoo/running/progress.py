"""The progress bar of a long command."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich import progress
from rich.console import Console


@contextmanager
def progress_bar(
    name: str, unit: str, stderr: bool = False
) -> Iterator[Callable[[int, int], None]]:
    """Give a function of the work done and the work to do. The bar appears at its first call."""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn(f"{{task.completed:,}}/{{task.total:,}} {unit}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        refresh_per_second=2,
        console=Console(stderr=stderr),
    )
    with ExitStack() as stack:

        def show(done: int, total: int) -> None:
            if not bar.tasks:
                stack.enter_context(bar).add_task(name, total=total, completed=done)
            bar.update(bar.task_ids[0], completed=done, total=total)

        yield show
