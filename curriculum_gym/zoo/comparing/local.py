"""Run jobs in processes on this machine."""

import functools
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from curriculum_gym.zoo.comparing.plan import Job
from curriculum_gym.zoo.comparing.progress import JobProgress
from curriculum_gym.zoo.comparing.trainers import TrainerPool


def run_locally(jobs: Sequence[Job], progress: JobProgress, at_once: int | None) -> None:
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
