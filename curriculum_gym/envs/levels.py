"""Several envs with the same spaces, as the levels of one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym

from curriculum_gym.core.parameters import Parameter
from curriculum_gym.envs.base import TaskEnv
from curriculum_gym.errors import CurriculumError, own_copy
from curriculum_gym.wrappers import CurriculumWrapper
from curriculum_gym.wrappers.adapters import Env, as_function

Level = str | Mapping[str, Any] | Callable[[], Env] | Env


class Levels(TaskEnv):
    """Runs each episode in one of several envs. The parameter ``level`` is its index.

    Args:
        levels: For each level, an env id, ``gym.make``'s arguments with an ``id``, a function
            that makes the env, or an env to copy. Each keeps its own time limit.
        wrappers: Classes, or their dotted names, to put around every level.
        task: The level to start with. By default, the first.
        curriculum: One curriculum or several, for the wrapper to drive.
        render_mode: Passed to the levels that are given by id.

    >>> env = gym.make("CurriculumLevels-v0", levels=["MountainCar-v0"] * 3, task={"level": 2})
    >>> env.reset()[1]["task"]
    {'level': 2}
    """

    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array", "ansi"]}  # noqa: RUF012

    def __init__(
        self,
        levels: Sequence[Level] = (),
        wrappers: Sequence[Callable[[Env], Env] | str] = (),
        task: Mapping[str, float] | None = None,
        curriculum: Any = None,
        render_mode: str | None = None,
    ) -> None:
        if isinstance(levels, str) or not levels:
            raise CurriculumError("Give a list of levels, like levels=['Easy-v0', 'Hard-v0'].")
        super().__init__(
            [Parameter("level", 0, len(levels) - 1, 0, integer=True)], task, curriculum
        )
        self.level_envs = [_make(level, render_mode) for level in levels]
        for wrapper in wrappers:
            self.level_envs = [
                as_function("A wrapper", wrapper)(level) for level in self.level_envs
            ]
        self._current = first = self.level_envs[0]
        for index, level in enumerate(self.level_envs):
            for space in ("observation_space", "action_space"):
                if getattr(level, space) != getattr(first, space):
                    raise CurriculumError(
                        f"Level {index} has the {space} {getattr(level, space)}, but level 0 has "
                        f"{getattr(first, space)}. Add wrappers= that make them the same."
                    )
        self.observation_space, self.action_space = first.observation_space, first.action_space
        self.metadata, self.render_mode = dict(first.metadata), first.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._current = self.level_envs[int(self.task["level"])]
        # Seeding every episode makes one seed enough, whichever levels come after it.
        level_seed = int(self.np_random.integers(2**31)) if seed is None else seed
        return self._current.reset(seed=level_seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        return self._current.step(action)

    def __getattr__(self, name: str) -> Any:
        """The current level's own methods and attributes, such as ``action_masks``."""
        # A level with a wrapper of its own must not pass for this env's.
        is_hidden = (
            name.startswith("_") or name == "episode_returns" or hasattr(CurriculumWrapper, name)
        )
        if is_hidden or "_current" not in vars(self):
            raise AttributeError(f"Levels has no attribute {name!r}")
        return self._current.get_wrapper_attr(name)

    def render(self) -> Any:
        return self._current.render()

    def close(self) -> None:
        for level in self.level_envs:
            level.close()


def _make(level: Level, render_mode: str | None) -> Env:
    if isinstance(level, gym.Env):
        # Envs in one process are given the same objects as arguments.
        return own_copy("A level", level)
    if callable(level):
        return level()
    arguments = dict(level) if isinstance(level, Mapping) else {"id": level}
    if not isinstance(arguments.get("id"), str):
        raise CurriculumError(f"A level is an env id, or settings with an 'id', not {level!r}.")
    if render_mode:
        arguments["render_mode"] = render_mode
    return gym.make(**arguments)
