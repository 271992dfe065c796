"""Make a preset's env, and try it out. Only the last step of `check` loads torch."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym

from curriculum_gym.core.parameters import TEMPERATURE
from curriculum_gym.core.parts import Setting
from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.naming import import_name, is_dotted, split_type
from curriculum_gym.wrappers import CurriculumWrapper
from curriculum_gym.wrappers.probe import takes_tasks
from curriculum_gym.zoo.building.classes import check_classes
from curriculum_gym.zoo.config.preset import EnvSettings, Preset

_COMPLAINTS = (
    AssertionError,
    AttributeError,
    ImportError,
    KeyError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    gym.error.Error,
)
_NO_WRAPPER = (
    "The env has no task parameters. Declare some under env.wrapper, like "
    "'attributes: {g: [1, 12]}'."
)


@contextmanager
def building(key: str) -> Iterator[None]:
    """Report a constructor's complaint about its arguments as a mistake under ``key``."""
    with located(key):
        try:
            yield
        except CurriculumError:
            raise
        except _COMPLAINTS as error:
            reason = str(error).partition(" was raised from the environment creator")[0]
            reason = reason.rstrip(". ") or type(error).__name__
            stop = "" if reason.endswith("?") else "."
            raise CurriculumError(f"{reason}{stop} Check this key.") from None


def instantiate(value: Any) -> Any:
    """Plain data, with each ``{type: module.Class, ...}`` in it replaced by that object."""
    if isinstance(value, list):
        return [instantiate(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    settings = {key: instantiate(item) for key, item in value.items()}
    name = settings.get("type")
    if isinstance(name, str) and is_dotted(name):
        return import_name(settings.pop("type"))(**settings)
    return settings


def make_env(settings: EnvSettings, render_mode: str | None = None) -> gym.Env[Any, Any]:
    """One env: ``gym.make``, then the `CurriculumWrapper`, then the other wrappers."""
    kwargs = copy.deepcopy(settings.kwargs)
    if render_mode:
        kwargs["render_mode"] = render_mode
    with building("env.kwargs" if kwargs and settings.id in gym.registry else "env.id"):
        env = gym.make(settings.id, **kwargs)
    if settings.wrapper:
        with building("env.wrapper"):
            env = CurriculumWrapper(env, **settings.wrapper)
    for index, spec in enumerate(settings.wrappers):
        with building(f"env.wrappers.{index}"):
            name, arguments = split_type(spec)
            env = import_name(name)(env, **instantiate(arguments))
    if settings.frame_stack:
        from curriculum_gym.zoo.building.frame_stack import FrameStack  # It loads torch.

        with building("env.frame_stack"):
            env = FrameStack(env, settings.frame_stack)
    if settings.task:
        with located("env.task"):
            if not takes_tasks(env):
                raise CurriculumError(_NO_WRAPPER)
            env.get_wrapper_attr("set_task")(settings.task)
    return env


def check(preset: Preset) -> None:
    """Refuse a preset whose env cannot be made and stepped, or whose curricula do not fit it.

    Then refuse arguments that its algorithm and callbacks do not take.
    """
    with closing(make_env(preset.env)) as env:
        spaces = (env.observation_space, env.action_space)
        if any(isinstance(space, gym.spaces.Text) for space in spaces):
            raise CurriculumError(
                f"env: {preset.env.id} talks in text, which Stable-Baselines3 cannot learn from. "
                "Train a language model on it with curriculum_gym.language, or add a wrapper that "
                "turns the text into numbers."
            )
        is_wrapped = takes_tasks(env)
        parameters = env.get_wrapper_attr("get_parameters")() if is_wrapped else ()
        if is_wrapped and env.get_wrapper_attr("get_target")():
            raise CurriculumError(
                "env: A curriculum that the env drives cannot be logged or resumed. Move it to "
                "the top-level key 'curriculum'."
            )
        with located("curriculum"):
            for curriculum in preset.curricula():
                if not is_wrapped and curriculum.names != (TEMPERATURE.name,):
                    raise CurriculumError(_NO_WRAPPER)
                offers: Any = dict.fromkeys(("has_agent", "has_critic", "has_steps"), True)
                curriculum.prepare(Setting([*parameters, TEMPERATURE], 2**62, **offers))
        with located("env"):
            env.reset(seed=0)
            env.action_space.seed(0)
            env.step(env.action_space.sample())
    check_classes(preset)
