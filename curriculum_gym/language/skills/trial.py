"""One task of an env, which can be started again and again within a budget of steps."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from curriculum_gym import Episode
from curriculum_gym.core.raw_rewards import RETURN
from curriculum_gym.errors import CurriculumError
from curriculum_gym.language.skills.index import embed
from curriculum_gym.language.skills.library import SkillLibrary
from curriculum_gym.language.skills.skill import Call, Move, Skill

# A function of ``env.unwrapped`` and the latest observation.
Reader = Callable[[Any, Any], Any]


class Trial:
    """Every episode starts from the same seed and task, so a replay repeats what happened.

    Attributes:
        first_situation: The situation after a reset.
        steps: The steps taken in all episodes so far.
        moves: This episode's moves.
        rewards: This episode's rewards.
        ended: Whether this episode is over, or the budget is spent.
        solved: Whether it ended in success.
        is_unscored: Whether a server's fault cut it short.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        seed: int,
        budget: int,
        situation: Reader | None,
        judge: Callable[[Episode], bool],
    ) -> None:
        self.space, self.steps, self.budget = env.action_space, 0, budget
        self.rng = np.random.default_rng([0x5C11, seed])  # apart from the env's own draws
        self._env, self._core, self._seed, self._judge = env, env.unwrapped, seed, judge
        self._situation = situation or self._flat_observation
        self._begin(None)
        # A teacher's mix may change between two resets.
        has_task = env.has_wrapper_attr("get_task")
        self._task = env.get_wrapper_attr("get_task")() if has_task else {}
        self.first_situation = self.situation()

    @property
    def is_spent(self) -> bool:
        return self.steps >= self.budget

    def situation(self) -> Any:
        """The situation now, as a text or an array of its own."""
        found = self.read(self._situation)
        return found if isinstance(found, str) else embed(found, "")

    def read(self, reader: Reader) -> Any:
        return reader(self._core, self._observation)

    def step(self, move: Move) -> None:
        self._observation, reward, terminated, truncated, self._info = self._env.step(
            self._action(move)
        )
        self.steps += 1
        self.moves.append(move)
        self.rewards.append(float(reward))
        self.ended = terminated or truncated or self.is_spent
        self.is_unscored = bool(self._info.get("unscored"))
        if (terminated or truncated) and not self.is_unscored:
            self.solved = self._judge(self._episode())

    def play(self, moves: Iterable[Move]) -> None:
        """Start again, and make these moves for as long as the episode lasts."""
        if self.moves:
            self._begin({"task": self._task} if self._task else None)
        for move in moves:
            if self.ended:
                break
            self.step(move)

    def random_moves(self, count: int) -> list[Move]:
        """Moves drawn evenly, from this trial's own generator."""
        space, rng = self.space, self.rng
        if isinstance(space, spaces.Discrete):
            return (space.start + rng.integers(space.n, size=count)).tolist()
        if isinstance(space, spaces.MultiDiscrete):
            drawn = space.start + rng.integers(space.nvec, size=(count, *space.shape))
        elif isinstance(space, spaces.Box) and space.is_bounded() and space.dtype.kind == "f":
            drawn = rng.uniform(space.low, space.high, (count, *space.shape)).astype(space.dtype)
        else:
            raise CurriculumError(
                f"Random moves need Discrete, MultiDiscrete or bounded Box actions, not {space}. "
                "Wrap the env so that it has those, or let a ChatModel write the moves."
            )
        return [*map(tuple, drawn.reshape(count, -1).tolist())]

    def outcome(self) -> Episode:
        """The latest episode."""
        info = {**self._info, "steps": self.steps, "unscored": self.is_unscored}
        return replace(self._episode(), success=self.solved, info=info)

    def _episode(self) -> Episode:
        raw_return = self._info.get(RETURN, sum(self.rewards))  # from beneath any reward wrapper
        return Episode.ended(self._task, raw_return, len(self.moves), self._info)

    def _begin(self, options: dict[str, Any] | None) -> None:
        self._observation, self._info = self._env.reset(seed=self._seed, options=options)
        self.moves: list[Move] = []
        self.rewards: list[float] = []
        self.ended, self.solved, self.is_unscored = self.is_spent, False, False

    def _action(self, move: Move) -> Any:
        space: Any = self.space
        action: Any = move
        with suppress(OverflowError, TypeError, ValueError):
            if space.shape:
                action = np.array(move, space.dtype).reshape(space.shape)
                if action.dtype.kind != "f" and (action.ravel() != move).any():
                    raise ValueError("A fraction was cut off.")
            if action in space:
                return action
        raise BadMove(f"{move!r:.60} is not a move of this env, whose actions are {space}.")

    def _flat_observation(self, _: Any, observation: Any) -> Any:
        if isinstance(observation, str):
            return observation
        try:
            return spaces.flatten(self._env.observation_space, observation)
        except (NotImplementedError, TypeError, ValueError):
            raise CurriculumError(
                "This env's observation is neither a text nor all numbers. Give "
                "situation=fn(env, observation), which returns one of those."
            ) from None


class BadMove(CurriculumError):
    """A move that the env's action space does not hold."""


def is_own_situation(library: SkillLibrary, skill: Skill, trial: Trial) -> bool:
    """Whether the skill was stored under the situation that this task starts in."""
    return library.distance(skill.name, trial.first_situation) < 1e-5


def try_known(library: SkillLibrary, trial: Trial, count: int) -> Iterator[Skill]:
    """Play the best stored skills until one solves the task, and yield after each that does not.

    A win counts wherever it happens. A failure counts only in the skill's own situation, or
    trying a skill on new tasks would retire it from the one that it solves.
    """
    here = trial.first_situation
    for skill in library.retrieve(here, count) if count and len(library) else ():
        is_own = is_own_situation(library, skill, trial)
        if is_own and skill.event is not None:  # It is known to stop short.
            continue
        trial.play(library.moves(skill.name))
        if trial.solved:
            with library.batch():
                library.record(skill.name, True)
                if not is_own:
                    library.add(here, [Call(skill.name)], None, skill.about, sum(trial.rewards))
        if trial.solved or trial.is_spent or trial.is_unscored:
            return
        if is_own:
            library.record(skill.name, False)
        yield skill
