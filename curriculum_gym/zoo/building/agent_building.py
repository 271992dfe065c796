"""Build a preset's vector envs, agent and callbacks."""

import copy
import functools
import importlib
import inspect
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor, VecNormalize

from curriculum_gym.callbacks import CurriculumCallback
from curriculum_gym.callbacks.evaluation import teachers_of
from curriculum_gym.callbacks.recording import env_parameters
from curriculum_gym.core.driver import Driver
from curriculum_gym.core.parameters import TEMPERATURE
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.naming import import_name, is_dotted
from curriculum_gym.zoo.building import classes
from curriculum_gym.zoo.building.batched import make_batched
from curriculum_gym.zoo.building.env_building import building, instantiate, make_env
from curriculum_gym.zoo.building.frame_stack import StackedFramesCNN, is_image_stack
from curriculum_gym.zoo.building.workers import WorkerEnvs
from curriculum_gym.zoo.config.preset import EnvSettings, Preset
from curriculum_gym.zoo.storage.model_files import keep_action_bounds, read_weights

# Where a class that is given by its bare name is looked for.
_CLASS_MODULES = (
    "torch.nn",
    "torch.optim",
    "curriculum_gym.agents",
    "stable_baselines3",
    "stable_baselines3.common.buffers",
    "stable_baselines3.common.torch_layers",
)
_EVALUATION_ENVS = {"batched": 1000, "dummy": 16, "subprocess": 16}


def make_training_env(preset: Preset) -> VecEnv:
    """The vector env to learn on."""
    settings = preset.env
    if settings.vec == "subprocess":
        env: VecEnv = WorkerEnvs([functools.partial(make_env, settings)] * settings.n_envs)
    else:
        env = _in_this_process(settings, settings.n_envs)
    env = VecMonitor(env)
    if settings.normalize is False:
        return env
    arguments = classes.normalizer_arguments(preset)
    with building("env.normalize"):
        return VecNormalize(env, **{"gamma": preset.algorithm.get("gamma", 0.99), **arguments})


def make_evaluation_env(settings: EnvSettings, episodes: int) -> VecEnv:
    """Envs that run evaluation episodes side by side, with raw observations and rewards."""
    return _in_this_process(settings, min(episodes, _EVALUATION_ENVS[settings.vec]))


def _in_this_process(settings: EnvSettings, count: int) -> VecEnv:
    if settings.vec != "batched":
        return DummyVecEnv([functools.partial(make_env, settings)] * count)
    with building("env.vec"):
        if settings.wrapper or settings.wrappers or settings.frame_stack:
            raise CurriculumError(
                "A batched env takes no wrappers or frame_stack. Use 'vec: dummy'."
            )
        env = make_batched(settings.id, count, settings.kwargs)
    if settings.task:
        env.env_method("set_task", settings.task)
    return env


def make_model(preset: Preset, env: VecEnv, weights: Collection[str] = ()) -> BaseAlgorithm:
    """A new agent, seeded. ``weights`` are the names of those that it is about to be given."""
    algorithm, arguments = classes.algorithm_of(preset)
    _check_normalizable(algorithm, env)
    with building("algorithm"):
        settings = _with_classes(arguments)
        space = env.observation_space
        # Release 0.1 gave such stacks a flat network, and its runs keep theirs.
        is_stack = is_image_stack(space) and (not weights or any(".cnn." in one for one in weights))
        policy = settings.pop("policy", None) or _default_policy(algorithm, space, is_stack)
        if is_stack and policy.startswith("Cnn"):
            given = settings.get("policy_kwargs") or {}
            settings["policy_kwargs"] = {"features_extractor_class": StackedFramesCNN, **given}
        if is_dotted(policy):
            policy = import_name(policy)
        elif policy not in algorithm.policy_aliases:
            raise unknown("policy", policy, algorithm.policy_aliases)
        if isinstance(settings.get("train_freq"), list):
            settings["train_freq"] = tuple(settings["train_freq"])
        return algorithm(policy, env, seed=preset.seed, **settings)


def make_model_for(file: Path, preset: Preset, env: VecEnv) -> BaseAlgorithm:
    """A new agent with the network and the action bounds that the model in ``file`` needs."""
    weights = read_weights(file)
    keep_action_bounds(env, file)
    return make_model(preset, env, weights)


def make_callbacks(preset: Preset) -> list[BaseCallback]:
    """The callback for the preset's curricula, and then those that it lists."""
    curricula = preset.curricula()
    callbacks: list[BaseCallback] = [CurriculumCallback(curricula)] if curricula else []
    for index, (kind, settings) in enumerate(classes.callbacks_of(preset)):
        with building(f"callbacks.{index}"):
            # A curriculum's callback builds the parts of its curricula itself.
            is_curriculum = issubclass(kind, CurriculumCallback)
            callbacks.append(kind(**(settings if is_curriculum else instantiate(settings))))
    return callbacks


def prepared_teachers(callbacks: Sequence[BaseCallback], env: VecEnv) -> list[Teacher]:
    """Copies of the callbacks' teachers that know their targets in ``env``."""
    teachers = copy.deepcopy(teachers_of(callbacks))
    offers: dict[str, Any] = {"has_agent": True, "has_critic": True, "has_steps": True}
    return Driver(teachers, [*env_parameters(env), TEMPERATURE], horizon=2**62, **offers).teachers


def _check_normalizable(algorithm: type[BaseAlgorithm], env: VecEnv) -> None:
    # SB3 would only fail at the first episode's end, where it indexes a scalar observation.
    replays = issubclass(algorithm, OffPolicyAlgorithm)
    if replays and isinstance(env, VecNormalize) and env.observation_space.shape == ():
        raise CurriculumError(
            f"env.normalize: {algorithm.__name__} cannot run under VecNormalize when observations "
            f"are {env.observation_space}. Leave out normalize, or make them vectors with "
            "'env.wrappers: [FlattenObservation]'."
        )


def _default_policy(
    algorithm: type[BaseAlgorithm], space: spaces.Space[Any], is_stack: bool
) -> str:
    kind = "MultiInput" if isinstance(space, spaces.Dict) else "Mlp"
    kind = "Cnn" if is_stack or is_image_space(space) else kind
    names = [name for name in algorithm.policy_aliases if name.startswith(kind)]
    return names[0] if names else f"{kind}Policy"


def _with_classes(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Import the classes that settings name, and build the objects that they describe."""
    built: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, str) and classes.names_a_class(key):
            built[key] = _find_class(key, value)
        elif key == "action_noise" and isinstance(value, dict):
            arrays = {name: np.array(v) if isinstance(v, list) else v for name, v in value.items()}
            built[key] = instantiate(arrays)
        elif isinstance(value, dict) and "type" not in value:
            built[key] = _with_classes(value)
        else:
            built[key] = instantiate(value)
    return built


def _find_class(key: str, name: str) -> type:
    bare = name.removeprefix("nn.")
    if is_dotted(bare):
        return import_name(name)
    for module in map(importlib.import_module, _CLASS_MODULES):
        if inspect.isclass(found := getattr(module, bare, None)):
            return found
    if key == "activation_fn":
        raise unknown(key, bare, th.nn.modules.activation.__all__)
    raise CurriculumError(f"Unknown {key} {name!r}. Give its dotted name, like module.Class.")
