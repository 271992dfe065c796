"""Run jobs on the workers of a Dask scheduler. A run's folder travels as a zip archive."""

import contextlib
import functools
import io
import itertools
import logging
import shutil
import tempfile
import time
import uuid
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from curriculum_gym import __version__
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.comparing.plan import Job
from curriculum_gym.zoo.comparing.progress import JobProgress
from curriculum_gym.zoo.comparing.trainers import TrainerPool
from curriculum_gym.zoo.config.used_files import as_stored, keep_copies
from curriculum_gym.zoo.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 15
_SECONDS_BETWEEN_UPDATES = 1.0
# Dask sets this so that its workers give memory back, and it slows training by 1.3 to 2 times.
_DASK_SETTINGS = ("MALLOC_TRIM_THRESHOLD_",)


def connect(address: str) -> "Client":
    """A client of the scheduler at ``address``."""
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise CurriculumError(
            "--scheduler needs Dask. Install this package's 'cluster' extra, or run "
            "'pip install distributed'."
        ) from None
    try:
        # A client that fails on a malformed address hangs when it is cleaned up.
        get_address_host_port(address)
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as error:
        raise CurriculumError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
            "'dask scheduler' prints, like tcp://127.0.0.1:8786."
        ) from None


def run_on_cluster(
    jobs: Sequence[Job],
    progress: JobProgress,
    at_once: int | None,
    client: "Client",
    shared_disk: bool,
) -> None:
    """Train the jobs, at most ``at_once`` at a time. Dask hands a lost worker's job to another.

    With ``shared_disk``, workers train straight into the jobs' folders.
    """
    from distributed import as_completed

    topic = f"curriculum-gym-{uuid.uuid4().hex}"
    by_key = {f"train-{topic}-{index}": job for index, job in enumerate(jobs)}
    waiting = enumerate(by_key.items())
    running = as_completed(loop=client.loop)

    def on_event(event: tuple[float, Any]) -> None:
        key, steps = event[1]
        progress.move(by_key[key], steps)

    def submit(count: int | None) -> None:
        for index, (key, job) in itertools.islice(waiting, count):
            # The files that the preset names may be on this machine alone.
            keep_copies(stored := as_stored(job.preset), job.folder)
            folder = str(job.folder.absolute()) if shared_disk else _pack(job.folder)
            # A partial, so that Dask does not search the preset for the keys of other tasks.
            work = functools.partial(_work, stored, folder, topic, __version__)
            running.add(client.submit(work, key=key, priority=-index))

    # Its tracebacks about a lost scheduler would bury what `_collect` says in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    client.subscribe_topic(topic, on_event)
    if not client.nthreads():
        progress.say("The scheduler has no workers yet. Waiting for some.")
    submit(at_once)
    for future in running:
        job = by_key[future.key]
        if (error := _collect(future, job.folder)) is None:
            RunFolder(job.folder).mark_as_own()  # The worker did so in its own home.
        progress.finish(job, error)
        future.release()
        if client.status == "running":
            submit(1)
    for _, (_, job) in waiting:
        progress.finish(job, "The connection to the scheduler was lost.")


def _work(
    preset: dict[str, Any], run: str | bytes, topic: str, version: str
) -> tuple[str | None, bytes | None]:
    """On a worker: train ``run``, which is a shared path or the run so far as a zip.

    Return the error, if any, and the folder, if it is not shared.
    """
    from distributed import get_worker
    from distributed.worker import thread_state

    if version != __version__:
        return f"A worker has curriculum-gym {__version__}. Install {version} there.", None
    worker, key = get_worker(), thread_state.key
    last_update = 0.0

    def on_steps(steps: int) -> None:
        nonlocal last_update
        if time.monotonic() - last_update >= _SECONDS_BETWEEN_UPDATES:
            last_update = time.monotonic()
            worker.log_event(topic, [key, steps])

    def unwanted() -> bool:
        # Dask cannot stop a running task. It only marks it, when its client has gone.
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    def train(folder: Path) -> str | None:
        # A process of its own, as an earlier one may hold a user's modules that changed since.
        with contextlib.closing(TrainerPool(_DASK_SETTINGS)) as pool:
            return pool.train(Job(preset, folder), on_steps, unwanted)

    if isinstance(run, str):
        if not Path(run).is_dir():
            return f"A worker cannot see {run}. Leave out --shared-disk.", None
        return train(Path(run)), None
    with tempfile.TemporaryDirectory(dir=worker.local_directory) as scratch:
        folder = Path(scratch, "run")
        _unpack(run, folder)
        return train(folder), _pack(folder)


def _collect(future: "Future", folder: Path) -> str | None:
    """Put a job's files in its folder, and return its error, if any."""
    from distributed import KilledWorker

    try:
        error, archive = future.result()
    except KilledWorker:
        return "Every worker that took it died. Check the workers' memory and time limits."
    except Exception as failure:
        return (
            f"Dask could not run it ({type(failure).__name__}: {failure}). Check that the "
            "scheduler and the workers are up and have curriculum-gym installed."
        )
    if archive is not None:
        _unpack(archive, folder)
    return error


def _pack(folder: Path) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return file.getvalue()


def _unpack(contents: bytes, folder: Path) -> None:
    """Replace ``folder``, so that half of a run's files never pass for a finished run."""
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        arrived = Path(scratch, "new")
        arrived.mkdir()
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            archive.extractall(arrived)
        try:
            if folder.exists():
                shutil.move(folder, Path(scratch, "old"))
        finally:  # After Ctrl-C too, or both would go with the scratch folder.
            arrived.rename(folder)
