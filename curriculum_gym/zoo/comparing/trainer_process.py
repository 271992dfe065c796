"""What happens inside a process that trains.

Runs need a process to themselves, as they seed global generators. Local and Dask jobs both come
through here, on one torch thread, which is why a seed gives the same result either way.
"""

import contextlib
import functools
import gc
import importlib
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.config.preset_files import stored_preset
from curriculum_gym.zoo.running.interruption import Interrupted

LOG_FILE = "output.log"
GRACE_SECONDS = 60


def serve(pipe: Connection, lifeline: Connection) -> None:
    """Train each job that arrives. Send its timesteps as it goes, and then its error or None."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_when_closed, args=[lifeline], daemon=True).start()

    def send_steps(steps: int, total: int) -> None:
        with contextlib.suppress(OSError):
            pipe.send(int(steps))

    with contextlib.suppress(EOFError, OSError, Interrupted):
        while True:
            preset, folder = pipe.recv()
            pipe.send(_train(preset, folder, send_steps))
    # Nothing is left to save, and tearing torch down would take seconds.
    os._exit(128 + signal.SIGTERM)


def _train(
    preset: dict[str, Any], folder: Path, on_progress: Callable[[int, int], None]
) -> str | None:
    """Train with all output going to the run's log, and return what went wrong, if anything."""
    try:
        if (log := folder / LOG_FILE).is_symlink():  # In a received folder, it could lead anywhere.
            log.unlink()
        _send_output_to(log)
        _load_torch()
        _wait_for_lock(RunFolder(folder))
        # Entering resets Python's memory of warnings shown, so each run's log gets its own.
        with warnings.catch_warnings():
            train(stored_preset(preset, folder), out=folder, resume=True, on_progress=on_progress)
    except CurriculumError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error} (the traceback is in {LOG_FILE})"
    finally:
        # This process ends with no clean-up, so what the run left open is closed now.
        gc.collect()
        _send_output_to(Path(os.devnull))
    return None


def _end_when_closed(lifeline: Connection) -> None:
    """When the parent lets go or dies, a run in progress saves and does not go on unseen."""
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    # Unlike `os.kill`, this reaches Python's handler on Windows too.
    signal.raise_signal(signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


@functools.cache
def _load_torch() -> None:
    """Hide torch's objects from the garbage collector, which would spend seconds on them.

    This comes before any user's code, whose files are then still closed as usual.
    """
    for module in ("stable_baselines3", "torch._dynamo"):  # the first optimiser imports the second
        importlib.import_module(module)
        gc.freeze()


def _wait_for_lock(folder: RunFolder) -> None:
    """The run's last process may have lost its parent, and still be saving a checkpoint."""
    deadline = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(CurriculumError), folder.locked():
            return
        time.sleep(0.5)


def _send_output_to(path: Path) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    # Under a Windows console, Python's own streams cannot write to anything else.
    sys.stdout, sys.stderr = (
        open(number, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for number in (1, 2)
    )
