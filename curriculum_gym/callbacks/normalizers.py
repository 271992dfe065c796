"""Show an evaluation its observations as training scales them."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from curriculum_gym.errors import CurriculumError

# Where Gymnasium's NormalizeObservation, and wrappers like it, keep their running statistics.
STATISTICS = "obs_rms"


def pooled_statistics(env: VecEnv) -> dict[str, Any] | None:
    """The mean and variance of all that the envs' ``NormalizeObservation`` have seen, as JSON."""
    if not env.has_attr(STATISTICS):
        return None
    parts = env.get_attr(STATISTICS)
    counts = [float(part.count) for part in parts]
    mean = np.average([part.mean for part in parts], axis=0, weights=counts)
    variance = np.average([one.var + (one.mean - mean) ** 2 for one in parts], 0, counts)
    return {"mean": mean.tolist(), "var": variance.tolist(), "count": sum(counts) / len(counts)}


def load_statistics(env: VecEnv, statistics: Mapping[str, Any], frozen: bool = False) -> None:
    """Give each env's ``NormalizeObservation`` a copy of the `pooled_statistics`."""
    for index, own in enumerate(env.get_attr(STATISTICS)):
        loaded = copy.copy(own)
        loaded.mean, loaded.var = np.array(statistics["mean"]), np.array(statistics["var"])
        loaded.count = statistics["count"]
        if frozen:
            # The wrapper's own switch has the name of NormalizeReward's, which may lie over it.
            loaded.update = _ignore
        env.env_method("set_wrapper_attr", STATISTICS, loaded, indices=[index])


def _ignore(observations: Any) -> None:
    pass


@contextmanager
def normalized_as_in_training(env: VecEnv, model: BaseAlgorithm) -> Iterator[VecEnv]:
    """``env`` with the training env's observation statistics, frozen, in place of its own."""
    training_env = model.get_env()
    statistics = pooled_statistics(training_env) if training_env else None
    if training_env and bool(statistics) != env.has_attr(STATISTICS):
        raise CurriculumError(
            "Of the training env and the evaluation env, only one is under NormalizeObservation. "
            "Wrap them alike."
        )
    before = env.get_attr(STATISTICS) if statistics else []
    if statistics:
        load_statistics(env, statistics, frozen=True)
    with _under_vec_normalize(env, model.get_vec_normalize_env()) as normalized:
        yield normalized
    for index, own in enumerate(before):
        env.env_method("set_wrapper_attr", STATISTICS, own, indices=[index])


@contextmanager
def _under_vec_normalize(env: VecEnv, normalizer: VecNormalize | None) -> Iterator[VecEnv]:
    """Scale at the depth of the env's own ``VecNormalize``, or else as far out as shapes allow."""
    if normalizer and not normalizer.norm_obs:
        normalizer = None
    layers = [env]
    while isinstance(layers[-1], VecEnvWrapper):
        layers.append(layers[-1].venv)
    own = [layer for layer in layers if isinstance(layer, VecNormalize)]
    if not own and not normalizer:
        yield env
        return
    place = own[0] if own else _layer_like(layers, normalizer)
    below = own[0].venv if own else place
    replacement = _Frozen(below, normalizer) if normalizer else below
    if place is env:
        yield replacement
        return
    above: Any = layers[layers.index(place) - 1]
    above.venv = replacement
    try:
        yield env
    finally:
        above.venv = place


def _layer_like(layers: list[VecEnv], normalizer: Any) -> VecEnv:
    for layer in layers:
        if _shapes(layer.observation_space) == _shapes(normalizer.observation_space):
            return layer
    raise CurriculumError(
        f"The agent trains on normalised observations of shape "
        f"{_shapes(normalizer.observation_space)}, and the evaluation env has none like them. "
        "Wrap it as the training env is."
    )


def _shapes(space: gym.Space[Any]) -> Any:
    if isinstance(space, gym.spaces.Dict):
        return {key: part.shape for key, part in space.items()}
    return space.shape


class _Frozen(VecEnvWrapper):
    """Normalises observations by another env's statistics, and leaves rewards raw."""

    def __init__(self, venv: VecEnv, normalizer: VecNormalize) -> None:
        super().__init__(venv)
        self._normalize = normalizer.normalize_obs

    def reset(self) -> VecEnvObs:
        observations: Any = self.venv.reset()
        return self._normalize(observations)

    def step_wait(self) -> VecEnvStepReturn:
        observations: Any
        observations, rewards, dones, infos = self.venv.step_wait()
        return self._normalize(observations), rewards, dones, infos
