"""Envs in subprocesses, whose failures reach the learner."""

import multiprocessing
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import CloudpickleWrapper, DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.building.processes import cause_of_death

CLOSING_SECONDS = 10
_POLL_SECONDS = 1.0


class WorkerEnvs(VecEnv):
    """A `DummyVecEnv` of one env in each process. Its exception is raised here, its death named.

    SB3's `SubprocVecEnv` shows either as a bare ``EOFError``, and then waits for ever in ``close``.
    These workers also outlive Ctrl-C, so that the learner can save first.
    """

    def __init__(self, env_fns: Sequence[Callable[[], gym.Env[Any, Any]]]) -> None:
        self.workers: list[_Worker] = []
        try:
            self.workers.extend(_Worker(*pair) for pair in enumerate(env_fns))
            super().__init__(len(env_fns), *_answers(self.workers)[0])
        except BaseException:
            self.close()
            raise

    def reset(self) -> Any:
        for worker, seed, options in zip(self.workers, self._seeds, self._options, strict=True):
            worker.send(_reset, seed, options)
        self._reset_seeds()
        self._reset_options()
        observations, infos = zip(*_answers(self.workers), strict=True)
        self.reset_infos = list(infos)
        return _joined(observations)

    def step_async(self, actions: np.ndarray) -> None:
        for worker, action in zip(self.workers, actions, strict=True):
            worker.send(_step, action)

    def step_wait(self) -> VecEnvStepReturn:
        *arrays, infos, reset_infos = zip(*_answers(self.workers), strict=True)
        self.reset_infos = list(reset_infos)
        return *map(_joined, arrays), list(infos)  # type: ignore[return-value]

    def has_attr(self, attr_name: str) -> bool:
        return all(self._ask(None, DummyVecEnv.has_attr, attr_name))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [one for (one,) in self._ask(indices, DummyVecEnv.get_attr, attr_name)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._ask(indices, DummyVecEnv.set_attr, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        answers = self._ask(indices, DummyVecEnv.env_method, method_name, *args, **kwargs)
        return [one for (one,) in answers]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [one for (one,) in self._ask(indices, DummyVecEnv.env_is_wrapped, wrapper_class)]

    def get_images(self) -> list[np.ndarray | None]:
        return [one for (one,) in self._ask(None, DummyVecEnv.get_images)]

    def close(self) -> None:
        """Have the workers close their envs, and kill those that do not end in time."""
        for worker in self.workers:
            worker.pipe.close()
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in self.workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
            worker.process.kill()

    def _ask(self, indices: VecEnvIndices, /, *call: Any, **kwargs: Any) -> list[Any]:
        workers = [self.workers[index] for index in self._get_indices(indices)]
        for worker in workers:
            worker.send(*call, **kwargs)
        return _answers(workers)


class _Worker:
    """One env's process. Its first answer is the env's spaces."""

    def __init__(self, index: int, env_fn: Callable[[], gym.Env[Any, Any]]) -> None:
        has_server = "forkserver" in multiprocessing.get_all_start_methods()
        context: Any = multiprocessing.get_context("forkserver" if has_server else "spawn")
        self.index = index
        self.pipe, theirs = context.Pipe()
        arguments = (theirs, index, CloudpickleWrapper(env_fn))
        self.process = context.Process(target=_serve, args=arguments, daemon=True)
        with theirs:
            self.process.start()

    def send(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        # If the worker is gone, the `receive` that follows says why.
        with suppress(ConnectionError):
            self.pipe.send((function, args, kwargs))

    def receive(self) -> tuple[Any, Exception | None]:
        with suppress(EOFError, OSError):
            # A process that the env forked may hold the pipe open after the worker's death.
            while self.process.is_alive() and not self.pipe.poll(_POLL_SECONDS):
                pass
            if self.pipe.poll():
                return self.pipe.recv()
        self.process.join(CLOSING_SECONDS)
        cause = cause_of_death(self.process.exitcode or 0, "env.n_envs", "Try 'vec: dummy'.")
        return None, CurriculumError(f"The process of env {self.index} died {cause}")


def _answers(workers: Sequence[_Worker]) -> list[Any]:
    """Every worker is heard before an error is raised, so that no answer is left in a pipe."""
    replies = [worker.receive() for worker in workers]
    for _, error in replies:
        if error is not None:
            raise error
    return [answer for answer, _ in replies]


def _joined(batches: Sequence[Any]) -> Any:
    if isinstance(batches[0], dict):
        return {key: _joined([batch[key] for batch in batches]) for key in batches[0]}
    if isinstance(batches[0], tuple):
        return tuple(map(_joined, zip(*batches, strict=True)))
    return np.concatenate(batches)


def _serve(pipe: Connection, index: int, env_fn: CloudpickleWrapper) -> None:
    """Answer calls until the learner closes its end of the pipe."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        try:
            env = DummyVecEnv([env_fn.var])
        except Exception as error:
            return pipe.send((None, _sendable(error, index)))
        with closing(env):
            pipe.send(((env.observation_space, env.action_space), None))
            while True:
                function, args, kwargs = pipe.recv()
                try:
                    pipe.send((function(env, *args, **kwargs), None))
                except Exception as error:
                    pipe.send((None, _sendable(error, index)))


def _reset(env: DummyVecEnv, seed: int | None, options: dict[str, Any]) -> tuple[Any, ...]:
    if seed is not None:
        env.seed(seed)
    env.set_options(options)
    return env.reset(), env.reset_infos[0]


def _step(env: DummyVecEnv, action: Any) -> tuple[Any, ...]:
    *arrays, infos = env.step([action])  # type: ignore[arg-type]
    return *arrays, infos[0], env.reset_infos[0]


def _sendable(error: Exception, index: int) -> Exception:
    trace = "".join(traceback.format_exception(error)).rstrip()
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"Raised in the process of env {index}:\n{trace}")
    return error
