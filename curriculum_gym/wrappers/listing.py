"""List what `CurriculumWrapper` can move in an env, without building or stepping anything."""

import numbers
from typing import Literal, NamedTuple

from curriculum_gym.wrappers.adapters import Env, level_stacks
from curriculum_gym.wrappers.attributes import movable_attributes
from curriculum_gym.wrappers.constructor import Constructor
from curriculum_gym.wrappers.mujoco_model import MULTIPLIERS, is_mujoco, object_names


class Knob(NamedTuple):
    """A name, the wrapper's argument that takes it, and the env's own value."""

    name: str
    kind: Literal["attributes", "kwargs", "physics"]
    value: float


def list_knobs(env: Env) -> list[Knob]:
    """The numbers and flags of an env, or of its first level. Once reset, it shows its state too.

    >>> import gymnasium as gym
    >>> list_knobs(gym.make("Pendulum-v1"))[-1]
    Knob(name='g', kind='kwargs', value=10.0)
    """
    base = level_stacks(env)[0][-1]
    knobs = [Knob(name, "attributes", value) for name, value in movable_attributes(base).items()]
    arguments = Constructor(base).arguments.items()
    knobs += [Knob(name, "kwargs", one) for name, one in arguments if isinstance(one, numbers.Real)]  # type: ignore[arg-type]
    if is_mujoco(base):
        knobs += [Knob(name, "physics", 1.0) for name in MULTIPLIERS]
        knobs += [
            Knob(f"{name}.{one}", "physics", 1.0)
            for name, kind in MULTIPLIERS.items()
            for one in object_names(base.model, kind)[kind == "body" :]  # The first is the world.
        ]
    return knobs
