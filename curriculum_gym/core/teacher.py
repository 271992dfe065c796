"""The protocol that every teacher meets, and all that a driver knows of one."""

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from curriculum_gym.core.parameters import TEMPERATURE, Task, check_task, format_task
from curriculum_gym.core.parts import Episode, Feedback, Setting
from curriculum_gym.core.plain import from_plain, to_plain
from curriculum_gym.core.success import Success
from curriculum_gym.errors import CurriculumError, check_format, located

STATE_FORMAT = 1
_START_AFRESH = "or start afresh (under SB3, with reset_num_timesteps=True)."


class Mix(NamedTuple):
    """Tasks for new episodes to draw from, and the chance of each.

    It holds up to 1,000 of them, or one for each env of a wider batch (`Setting.mix_size`).
    """

    tasks: list[Task]
    probabilities: list[float]


class Teacher:
    """Hears what happened, and says which tasks come next.

    A subclass gives ``names``, ``targets`` and ``state``, and writes `update` and `mix`. It then
    works wherever a `Curriculum` does. It runs in the learner's process, on plain data.

    Attributes:
        names: The parameters that it moves.
        targets: The tasks on which agents are scored. They must be known after `prepare`.
        state: The attributes that change. They may hold numbers, text, lists, tuples, deques,
            dicts and NumPy arrays.
        rng: Its random generator, which `prepare` seeds and `state_dict` saves.
        needs_episodes: Whether `update` reads ``feedback.episodes``.
        needs_samples: Whether it reads each step's ``feedback.rewards``.
        needs_forces: Whether it reads ``feedback.forces`` or ``episode.forces``.
        needs_entropy: Whether it reads ``feedback.entropy``.
        needs_value_errors: Whether it reads ``episode.value_errors``.
        needs_success: Whether it cannot do without the env's own ``episode.success``.
        varies_by_episode: False if its mix is always one task. Reward weights then change in
            mid-episode.
        boosts: Whether `temperature_factor` can be above 1.
        success: The ``info`` key or function by which it judges episodes, if it was given one.
        min_return: The return from which it counts an episode a success, if it was given one.

    >>> class Harder(Teacher):
    ...     names, targets, state = ("g",), [{"g": 12.0}], ("g",)
    ...     g = 2.0
    ...     def update(self, feedback):
    ...         self.g = min(12.0, self.g + sum(e.total_reward > -300 for e in feedback.episodes))
    ...     def mix(self):
    ...         return Mix([{"g": self.g}], [1.0])
    >>> Harder().obstacle()
    'It teaches g=2, and the target is g=12.'
    """

    names: tuple[str, ...] = ()
    targets: Sequence[Task] = ()
    state: ClassVar[tuple[str, ...]] = ()
    rng: np.random.Generator

    needs_episodes: bool = True
    needs_samples: bool = False
    needs_forces: bool = False
    needs_entropy: bool = False
    needs_value_errors: bool = False
    needs_success: bool = False
    varies_by_episode: bool = True
    boosts: bool = False
    success: Success | None = None
    min_return: float | None = None

    # Set by `load_state_dict`, so that the next driver goes on where it would start afresh.
    _is_restored = False
    _first_state: dict[str, Any] | None = None
    _setting: Setting | None = None
    # False if it never changes a task that a mix has held, which then need not be copied.
    _edits_tasks = True

    def prepare(self, setting: Setting) -> None:
        """Start from the beginning in ``setting``, or refuse it.

        This seeds ``rng``, checks the targets, and gives the attributes in ``state`` the values
        that they had at the first call. An override calls it before it sets up its own.
        """
        self._check_needs(setting)
        self._setting = setting
        # Teachers of one run share a seed, and must not share their draws.
        self.rng = np.random.default_rng([setting.seed, zlib.crc32(repr(self.names).encode())])
        targets = [check_task(setting.parameters, target) for target in self.targets]
        if targets != list(self.targets):
            self.targets = targets  # They named choices.
        if self._first_state is None:
            self._first_state = self._values([one for one in self.state if hasattr(self, one)])
        self._restore(self._first_state)

    def update(self, feedback: Feedback) -> None:
        """Take in what happened since the last update."""
        raise NotImplementedError

    def mix(self) -> Mix:
        """The tasks that new episodes draw from. Asking is frequent, and must change nothing."""
        raise NotImplementedError

    @property
    def task(self) -> Task:
        """One task that stands for what is taught now: by default, the mean of the mix."""
        tasks, chances = self._indexed_mix()
        if len(tasks) == 1:
            return dict(tasks[0])
        return {name: float(np.dot([one[name] for one in tasks], chances)) for name in self.names}

    def logs(self) -> dict[str, float]:
        """Values to log under ``curriculum/``."""
        return {}

    def obstacle(self) -> str | None:
        """Where it stands and why, in a sentence or two; None if it teaches its targets."""
        taught = [task for task, chance in zip(*self._indexed_mix(), strict=True) if chance > 0]
        for target in self.targets:
            if not any(target.items() <= task.items() for task in taught):
                return (
                    f"It teaches {format_task(self.task)}, and the target is {format_task(target)}."
                )
        return None

    def temperature_factor(self) -> float:
        """The factor by which the agent's entropy bonus should be raised for now."""
        return 1.0

    def identity(self) -> Any:
        """The tasks that its state refers to, as plain data. A state loads only on the same."""
        return [dict(target) for target in self.targets]

    def state_dict(self) -> dict[str, Any]:
        """Everything that has changed since `prepare`, as versioned, plain JSON data."""
        return {
            "format": STATE_FORMAT,
            "layout": self._layout(),
            "identity": digest(self.identity()),
            "values": self._values([*self.state, *(["rng"] if hasattr(self, "rng") else [])]),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. Call `prepare` first."""
        self._check_state(state)
        self._restore(state["values"])
        self._is_restored = True

    def _start(self, setting: Setting) -> None:
        """Prepare it for a driver, keeping a state that has just been loaded."""
        restored, kind = self.state_dict() if self._is_restored else None, type(self)
        self.prepare(setting)
        self._check_needs(setting)  # Its needs may depend on the setting.
        self._setting = setting
        if isinstance(self.names, str) or not self.names:
            raise CurriculumError(
                f"{kind.__name__} needs the parameters that it moves: names = ('g',)."
            )
        if not isinstance(self.targets, list | tuple) or not self.targets:
            raise CurriculumError(
                f"{kind.__name__} needs a list of tasks: targets = [{{'g': 12}}]."
            )
        for method in ("update", "mix"):
            if getattr(kind, method) is getattr(Teacher, method):
                raise CurriculumError(f"{kind.__name__} has no {method} method. Write one.")
        self.state_dict()  # A state that cannot be saved should not wait for the first checkpoint.
        if restored:
            self.load_state_dict(restored)
        self._is_restored = False

    def _prepared(self) -> Setting:
        if self._setting is None:
            raise CurriculumError(
                f"This {type(self).__name__} has no env yet. Give it to a Driver, a callback or a "
                "wrapper, or call prepare(Setting(...))."
            )
        return self._setting

    def _indexed_mix(self) -> Mix:
        """The mix, with any choices that it names as their indices."""
        tasks, chances = self.mix()
        if self._setting and any(one.choices for one in self._setting.parameters):
            tasks = [check_task(self._setting.parameters, task) for task in tasks]
        return Mix(tasks, chances)

    def _check_episodes(self, episodes: Sequence[Episode]) -> None:
        """Refuse episodes that it could not judge, before any teacher has heard of them."""
        for key in self._success_keys():
            for episode in episodes:
                if not episode.info.get("unscored"):
                    episode.succeeded(success=key)

    def _success_keys(self) -> list[str | None]:
        """The ``info`` keys that it judges episodes by. None stands for the env's own verdict."""
        if isinstance(self.success, str):
            return [self.success]
        return [None] if self.needs_success else []

    def _check_needs(self, setting: Setting) -> None:
        if TEMPERATURE.name in self.names and not setting.has_agent:
            raise CurriculumError(
                "An env cannot set the agent's temperature. Use MEWCallback or CurriculumCallback. "
                "If the env has a temperature of its own, give that parameter another name."
            )
        if self.needs_entropy and not setting.has_agent:
            raise CurriculumError("An env cannot see the policy's entropy. Use CurriculumCallback.")
        if (self.needs_samples or self.needs_forces) and not setting.has_steps:
            raise CurriculumError(
                f"This {type(self).__name__} needs each step's rewards, as the pace MEW and a "
                "search over reward weights do, and this loop reports only whole episodes. Use "
                "Constant or Stages, or CurriculumVectorWrapper."
            )
        if self.needs_value_errors and not setting.has_critic:
            raise CurriculumError(
                f"{type(self).__name__} needs a critic's value errors, and there is none to ask "
                "here. Use CurriculumCallback with an agent such as PPO, SAC or DQN, or a score "
                "that needs only episodes, like LevelReplay(score='learnability')."
            )

    def _check_state(self, state: Mapping[str, Any]) -> None:
        check_format("The saved curriculum", state.get("format"), STATE_FORMAT)
        if state.get("layout") != self._layout():
            raise CurriculumError(
                f"The saved curriculum was {state.get('layout')}, but this one is "
                f"{self._layout()}. Use the same parts to go on, {_START_AFRESH}"
            )
        # The first release saved no identity.
        if "identity" in state and state["identity"] != digest(self.identity()):
            raise CurriculumError(
                f"The saved {type(self).__name__} had other tasks, so what it learnt does not "
                f"apply to these. Use the same tasks to go on, {_START_AFRESH}"
            )

    def _layout(self) -> list[Any]:
        return [*sorted(self.names), type(self).__name__]

    def _values(self, names: Sequence[str]) -> dict[str, Any]:
        values = {}
        for name in names:
            with located(f"{type(self).__name__}.{name}"):
                if not hasattr(self, name):
                    raise CurriculumError("It is listed in state, but never set. Set it.")
                values[name] = to_plain(getattr(self, name))
        return values

    def _restore(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, from_plain(value))


def digest(data: Any) -> int:
    """A checksum of plain data, in which 2 and 2.0 are the same number."""
    floats = json.loads(json.dumps(to_plain(data)), parse_int=float)
    return zlib.crc32(json.dumps(floats, sort_keys=True).encode())
