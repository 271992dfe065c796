"""Run whichever of a comparison's jobs have not finished, here or on a cluster."""

import contextlib
import functools
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.zoo.building.env_building import check
from curriculum_gym.zoo.comparing.cluster import connect, run_on_cluster
from curriculum_gym.zoo.comparing.plan import Job
from curriculum_gym.zoo.comparing.progress import JobProgress
from curriculum_gym.zoo.comparing.trainers import TrainerPool
from curriculum_gym.zoo.config.preset_files import preset_from_data
from curriculum_gym.zoo.reporting.runs import ERROR_FILE
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.writing import writing


def run_jobs(
    jobs: Sequence[Job],
    out: Path,
    console: Console,
    at_once: int | None = None,
    scheduler: str | None = None,
    shared_disk: bool = False,
) -> list[tuple[Job, str]]:
    """Skip finished jobs, resume broken ones and start the rest. Return those that failed.

    Args:
        jobs: Their folders lie in ``out``.
        out: The comparison's folder, which is locked meanwhile.
        console: Where progress shows.
        at_once: The most runs at a time. By default one a core, or all that a cluster can take.
        scheduler: The address of a Dask scheduler, to use in place of local processes.
        shared_disk: Whether its workers see ``out`` under the same path.
    """
    _check(jobs)
    with contextlib.ExitStack() as stack:
        client = None
        if scheduler is not None and _unfinished(jobs):
            client = stack.enter_context(connect(scheduler))
        stack.enter_context(_locked(out))
        left = _unfinished(jobs)
        for job in left:
            with writing(job.folder):
                job.folder.mkdir(parents=True, exist_ok=True)
                (job.folder / ERROR_FILE).unlink(missing_ok=True)
        progress = stack.enter_context(JobProgress(console, left))
        broken = sum(RunFolder(job.folder).holds_run for job in left)
        progress.say(
            f"{out}: {len(left) - broken} to start, {broken} to resume, "
            f"{len(jobs) - len(left)} already finished."
        )
        if client is None:
            _run_locally(left, progress, at_once)
        else:
            run_on_cluster(left, progress, at_once, client, shared_disk)
        return progress.failures


def _run_locally(jobs: Sequence[Job], progress: JobProgress, at_once: int | None) -> None:
    """Train ``at_once`` jobs at a time, by default one for each core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool, stopping = TrainerPool(), threading.Event()
    threads = ThreadPoolExecutor(at_once or cores)
    try:
        futures = {
            threads.submit(
                pool.train, job, functools.partial(progress.move, job), stopping.is_set
            ): job
            for job in jobs
        }
        for future in as_completed(futures):
            progress.finish(futures[future], future.result())
    finally:
        stopping.set()
        threads.shutdown(cancel_futures=True)
        pool.close()


def _check(jobs: Sequence[Job]) -> None:
    """Refuse a folder that holds another run, and an arm whose env or curriculum cannot work."""
    checked = set()
    for job in jobs:
        folder, name = RunFolder(job.folder), job.preset["name"]
        if folder.holds_run:
            folder.check_same(preset_from_data(job.preset, name))
        if not folder.is_finished and name not in checked:
            checked.add(name)
            with located(name):
                check(preset_from_data(job.preset, name))


def _unfinished(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if not RunFolder(job.folder).is_finished]


def _locked(out: Path) -> contextlib.AbstractContextManager[object]:
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(out / ".compare.lock").acquire(timeout=0)
        except Timeout:
            raise CurriculumError(
                f"Another comparison is running in {out}. Wait for it, or choose another --out."
            ) from None
