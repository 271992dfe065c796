"""Show live progress, and keep the record of which runs failed."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Column

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.comparing.plan import Job
from curriculum_gym.zoo.reporting.formatting import plain
from curriculum_gym.zoo.reporting.runs import ERROR_FILE
from curriculum_gym.zoo.storage.run_folder import RunFolder

_MAX_BARS = 16


class JobProgress:
    """A bar for the whole comparison and one for each run in progress. Any thread may call it.

    Where there is no terminal, as in a batch job's log, it prints a line for each tenth instead.

    Attributes:
        failures: Each failed job, with its error.
    """

    def __init__(self, console: Console, jobs: Sequence[Job]) -> None:
        self.failures: list[tuple[Job, str]] = []
        self._console = console
        self._count = len(jobs)
        self._steps = {job.folder: 0 for job in jobs}
        self._total = sum(job.preset["steps"] for job in jobs)
        self._tenths = 0
        self._bars: dict[object, TaskID] = {}
        self._ended: set[object] = set()
        self._lock = threading.Lock()
        self._progress = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(max_width=48)),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )
        self._overall = self._progress.add_task("all runs", total=self._total)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._progress.stop()

    def say(self, line: str, style: str = "") -> None:
        """Print a line above the bars."""
        self._console.print(plain(line), style=style, soft_wrap=True)

    def move(self, job: Job, steps: int) -> None:
        """Note that a run has done ``steps`` timesteps."""
        with self._lock:
            # A worker's last update can arrive after its result.
            if job.folder in self._ended:
                return
            if job.folder not in self._bars and len(self._bars) < _MAX_BARS:
                title = plain(f"  {job.title}").plain
                self._bars[job.folder] = self._progress.add_task(title, total=job.preset["steps"])
            if job.folder in self._bars:
                self._progress.update(self._bars[job.folder], completed=steps)
            done = self._add_up(job, steps)
            tenths = 10 * done // self._total
            if self._tenths < tenths < 10 and not self._console.is_terminal:
                self._tenths = tenths
                self.say(f"{done:,} of {self._total:,} steps")

    def finish(self, job: Job, error: str | None) -> None:
        """Note that a run has ended. An error is also written into its folder, for reports."""
        with self._lock:
            self._ended.add(job.folder)
            if job.folder in self._bars:
                self._progress.remove_task(self._bars.pop(job.folder))
            self._add_up(job, job.preset["steps"])
            place = f"[{len(self._ended)}/{self._count}] {job.title}"
            if error is None:
                self.say(f"{place}: finished{_shortfall(job)}")
                return
            self.failures.append((job, error))
            self.say(f"{place}: failed. {error}", style="red")
            job.folder.mkdir(parents=True, exist_ok=True)
            (job.folder / ERROR_FILE).write_text(f"{error}\n", "utf-8", errors="replace")

    def _add_up(self, job: Job, steps: int) -> int:
        self._steps[job.folder] = min(steps, job.preset["steps"])
        done = sum(self._steps.values())
        self._progress.update(self._overall, completed=done)
        return done


def _shortfall(job: Job) -> str:
    with suppress(CurriculumError):
        if obstacle := RunFolder(job.folder).summary().get("obstacle"):
            return f", short of its target. {obstacle}"
    return ""
