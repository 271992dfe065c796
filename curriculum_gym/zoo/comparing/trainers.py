"""Start, reuse and stop the processes that train."""

import atexit
import contextlib
import multiprocessing
import os
import queue
import threading
from collections.abc import Callable, Collection, Iterator

from curriculum_gym.zoo.building.processes import cause_of_death
from curriculum_gym.zoo.comparing import trainer_process
from curriculum_gym.zoo.comparing.plan import Job

MAX_ATTEMPTS = 3
STOPPED = "It was stopped."
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_POLL_SECONDS = 0.2
_STARTING = threading.Lock()


class _Trainer:
    """One process, which trains one run at a time."""

    def __init__(self, unset: Collection[str]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        # Closing this asks it to save and stop. On Windows, a signal would kill it outright.
        watched, self._lifeline = context.Pipe(duplex=False)
        self._process = context.Process(target=trainer_process.serve, args=(theirs, watched))
        self._process.daemon = False  # It may have envs in processes of their own.
        with theirs, watched, _starting(unset):
            self._process.start()
        atexit.register(self._lifeline.close)  # Or a second Ctrl-C could leave Python waiting.

    def train(
        self, job: Job, on_steps: Callable[[int], None], stop: Callable[[], bool]
    ) -> str | None:
        """Return the run's error, if any. Raises `ChildProcessError` if the process dies."""
        with contextlib.suppress(EOFError, ConnectionError):
            self._pipe.send((job.preset, job.folder.absolute()))
            while not stop():
                if self._pipe.poll(_POLL_SECONDS):
                    if not isinstance(message := self._pipe.recv(), int):
                        return message
                    on_steps(message)
                elif not self._process.is_alive():
                    raise EOFError
            return STOPPED
        self._process.join(trainer_process.GRACE_SECONDS)
        advice = f"See {trainer_process.LOG_FILE}."
        raise ChildProcessError(cause_of_death(self._process.exitcode or 0, "--jobs", advice))

    def close(self) -> None:
        """End the process and wait for it. A run in progress saves a checkpoint first."""
        self._lifeline.close()
        self._pipe.close()
        self._process.join(trainer_process.GRACE_SECONDS)
        self._process.kill()
        self._process.join()


@contextlib.contextmanager
def _starting(unset: Collection[str]) -> Iterator[None]:
    """Multiprocessing takes no environment for a child, so this process's is changed meanwhile."""
    # Dask's workers are daemons, which may have no children lest they orphan them. Ours notice.
    process = multiprocessing.current_process()
    with _STARTING:
        was_daemon, process.daemon = process.daemon, False
        before = {name: os.environ.pop(name, None) for name in (*_THREAD_SETTINGS, *unset)}
        os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))
        try:
            yield
        finally:
            process.daemon = was_daemon
            for name in _THREAD_SETTINGS:
                del os.environ[name]
            os.environ.update({name: value for name, value in before.items() if value is not None})


class TrainerPool:
    """Lends each calling thread a process. One that finished a run cleanly is used again.

    Args:
        unset: Environment variables that the processes do not inherit.
    """

    def __init__(self, unset: Collection[str] = ()) -> None:
        self._unset = unset
        self._idle: queue.SimpleQueue[_Trainer] = queue.SimpleQueue()

    def train(
        self, job: Job, on_steps: Callable[[int], None], stop: Callable[[], bool]
    ) -> str | None:
        """Train or resume ``job``, and return its error, if any.

        A run whose process dies goes on from its checkpoint in another. One that raises an
        exception would only raise it again, so it is not retried.

        Args:
            job: What to train.
            on_steps: Called with the timesteps done.
            stop: Asked several times a second whether to give the run up.
        """
        for _ in range(MAX_ATTEMPTS):
            if stop():
                return STOPPED
            trainer, reusable = self._borrow(), False
            try:
                error = trainer.train(job, on_steps, stop)
                reusable = error is None
                return error
            except ChildProcessError as death:
                cause = str(death)
            finally:
                if reusable:
                    self._idle.put(trainer)
                else:
                    trainer.close()
        return f"Its process died {MAX_ATTEMPTS} times, last {cause}"

    def close(self) -> None:
        """End the idle processes. No run may be in progress."""
        while not self._idle.empty():
            self._idle.get().close()

    def _borrow(self) -> _Trainer:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return _Trainer(self._unset)
