"""Make many copies of an env that step as one array, for Stable-Baselines3."""

import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.naming import check_arguments, import_name
from curriculum_gym.zoo.building.vector_bridge import BatchedVecEnv, restarts_singly


def make_batched(env_id: str, n_envs: int, kwargs: Mapping[str, Any] | None = None) -> VecEnv:
    """``n_envs`` copies of an env, stepped as one array. Add a ``VecMonitor`` for episode logs.

    An env's batched form is the Gymnasium vector env that its class names in the attribute
    ``batched_form``, or else its registered ``vector_entry_point``. Without one that SB3 can use,
    the copies are stepped one by one, with a warning.

    Args:
        env_id: A registered env, like ``CurriculumPointMassGate-v0`` or ``module:Env-v0``.
        n_envs: The number of copies.
        kwargs: The other arguments of the batched form.
    """
    spec, kwargs = _find_spec(env_id), dict(kwargs or {})
    form = _batched_form(spec)
    problem = "has no batched form"
    if form is not None:
        limit = {"max_episode_steps": spec.max_episode_steps} if spec.max_episode_steps else {}
        arguments = {"num_envs": n_envs, **limit, **spec.kwargs, **kwargs}
        check_arguments(form, arguments)
        batch = form(**arguments)
        if restarts_singly(batch):
            return BatchedVecEnv(batch)
        batch.close()
        problem = "has a batched form that spends a step on each reset, which SB3 cannot skip"
    warnings.warn(
        f"{env_id} {problem}, so its copies are stepped one by one. 'vec: dummy' does the same, "
        "and takes wrappers.",
        CurriculumWarning,
        stacklevel=2,
    )
    return DummyVecEnv([lambda: gym.make(spec.id, **deepcopy(kwargs))] * n_envs)


def _find_spec(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    if module:
        import_name(f"{module}:")
    try:
        return gym.spec(name)
    except gym.error.Error as error:
        raise CurriculumError(f"{error} Give a registered id, with its version.") from None


def _batched_form(spec: EnvSpec) -> Callable[..., VectorEnv[Any, Any, Any]] | None:
    def load(entry_point: Any) -> Any:
        return import_name(entry_point) if isinstance(entry_point, str) else entry_point

    return load(getattr(load(spec.entry_point), "batched_form", None) or spec.vector_entry_point)
