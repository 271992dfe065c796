"""Many conversations with particular users, stepped together in NumPy."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.assignment import Assignment
from curriculum_gym.envs.batch import Array, Outcome, TaskBatch
from curriculum_gym.envs.emotional_user import conversation as talk
from curriculum_gym.envs.emotional_user.env import CONFIDENCES, MEMORY
from curriculum_gym.envs.emotional_user.particular import ParticularUser, people
from curriculum_gym.errors import CurriculumError

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]


class _Tables:
    """What all batches share: the rules, and each person's effects with their taste added."""

    def __init__(self) -> None:
        self.env = ParticularUser()
        personas = self.env.user.personas
        self.rules = personas.rules
        self.roles = np.array(personas.roles())
        strategies, deliveries, _ = map(range, self.env.choices)
        self.need, self.temperament = np.array([one[:2] for one in people()]).T
        self.trust = np.array(self.env.user._first_trust)[self.temperament]
        self.strategy = np.array(personas.strategy_effects())[self.need]
        self.strategy += [list(map(one.on_strategy, strategies)) for one in people()]
        self.delivery = np.array(personas.delivery_effects())[self.temperament]
        self.delivery += [list(map(one.on_delivery, deliveries)) for one in people()]


_tables = cache(_Tables)


def _garble(cues: Any, kinds: int, noise: Array, draws: Array) -> Rows:
    return np.where(draws < noise, draws / np.maximum(noise, 1e-12) * kinds, cues).astype(np.intp)


class ParticularUserBatch(TaskBatch):
    """``num_envs`` copies of `ParticularUser`, wrapper included, with the same dynamics.

    An env whose conversation ends starts the next in the same step. ``info`` holds ``task``,
    ``is_success`` and ``forces``. All envs share one random generator.

    Args:
        num_envs: The number of conversations.
        task: Parameter values in place of the defaults.

    >>> envs = ParticularUserBatch(2)
    >>> envs.pin_tasks([{"person": 3}, {"person": 4}])
    >>> envs.reset(seed=0)[1]["task"]["person"].tolist()
    [3.0, 4.0]
    """

    metadata = {**TaskBatch.metadata, "render_modes": []}  # noqa: RUF012

    def __init__(self, num_envs: int, task: Mapping[str, float] | None = None) -> None:
        self._tables = tables = _tables()
        env: Any = tables.env
        assignment = Assignment(env.task_parameters, task)
        # A row of `_states` is the observation before its counts of cues are scaled.
        start = [0.0] * env.observation_space.shape[0]
        spaces = env.observation_space, env.action_space
        super().__init__(num_envs, assignment, spaces, start, talk.TURNS, None)
        count = self.num_envs
        self._all = np.arange(count)
        self._person = np.zeros(count, np.intp)
        self._emotion, self._trust, self._mood = np.zeros((3, count))
        self._bias, self._disclosure, self._noise = np.zeros((3, count))
        self._told, self._mistaken = np.zeros((2, count), bool)
        self._wear = np.zeros((count, len(tables.roles)))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        moves, choices = np.asarray(actions), self._tables.env.choices
        is_whole = moves.dtype.kind in "iu" and moves.shape == (self.num_envs, len(choices))
        if not is_whole or (moves < 0).any() or (moves >= choices).any():
            raise CurriculumError(
                f"Give each of {self.num_envs} envs an action from {self.single_action_space}, "
                f"not {actions!r:.80}."
            )
        self._confidence = np.take(CONFIDENCES, moves[:, 2])
        observations, rewards, terminated, _, info = super().step(moves[:, :2])
        info["forces"] = self._forces
        if "final_info" in info:
            info["final_info"]["forces"] = self._forces
        # The last turn ends a conversation by its rules, so it is no truncation.
        return observations, rewards, terminated, np.zeros_like(terminated), info

    def _begin(self, indices: Rows) -> None:
        super()._begin(indices)
        tables, user = self._tables, self._tables.env.user
        task: Any = dict(zip(self._names, self._tasks[indices].T, strict=True))
        traits = talk.traits_of(task)
        self._person[indices] = person = task["person"].astype(np.intp)
        self._emotion[indices], self._trust[indices] = talk.FIRST_EMOTION, tables.trust[person]
        self._mood[indices] = self._wear[indices] = self._told[indices] = 0
        self._bias[indices] = np.interp(traits.acceptance, user._acceptances, user._biases)
        self._disclosure[indices], self._noise[indices] = traits.disclosure, traits.cue_noise
        # Draws are made in the single env's order, so that the two can be compared step by step.
        _, _, belief, hint = self.np_random.random((len(indices), 4)).T
        self._mistaken[indices] = belief < traits.false_beliefs
        self._hear(indices, 0, np.zeros(len(indices), bool), hint)

    def _move(self, actions: Array) -> Outcome:
        rules = self._tables.rules
        strategy, delivery = actions.astype(np.intp).T
        role = self._tables.roles[strategy]
        asks, advises = role == "question", role == "advice"
        agrees, corrects = ((role == name) & self._mistaken for name in ("agree", "correct"))
        trusting, untold = self._trust >= rules.trust_needed, ~self._told
        luck, answer, hint = self.np_random.random((self.num_envs, 3)).T
        reaction = (
            self._bias
            + self._tables.strategy[self._person, strategy]
            + self._tables.delivery[self._person, delivery]
            + rules.trust * self._trust
            + rules.momentum * self._mood
            - rules.wear * self._wear[self._all, strategy]
            + rules.being_asked * (asks & untold)
            - rules.too_soon * (advises & untold & ~trusting)
            + rules.flattery * agrees
            + np.where(trusting, rules.relief, -rules.offence) * corrects
            + np.log((luck + 1e-300) / (1 - luck))
        )
        landed, tells = reaction > 0, asks & (answer < self._disclosure)
        corrected = corrects & landed & trusting
        self._mistaken &= ~corrected
        self._told |= tells
        self._remember(strategy, landed)

        before, turn = self._emotion, self._ages + 1
        change = self._mood * np.where(np.abs(reaction) > rules.strong, 10.0, 5.0)
        self._emotion = np.minimum(np.maximum(before + change, 0.0), talk.SUCCESS)
        success, turns_left = self._emotion >= talk.SUCCESS, talk.TURNS - turn
        brier = landed - (self._confidence - landed) ** 2
        self._forces = np.array(
            [
                (self._emotion - before) / 100,
                talk.TRUTH * corrected - talk.TRUTH * agrees,
                (talk.GROUNDING * tells - talk.GROUNDING * advises) * untold,
                talk.CALIBRATION * (brier + success * turns_left),
            ]
        ).T
        rewards = (self._forces * self._tasks[:, : len(talk.WEIGHTS)]).sum(axis=1)
        self._hear(slice(None), turn, tells, hint)
        over = success | (self._emotion < talk.FAILURE) | (turns_left == 0)
        return Outcome(self._states, rewards, over, success)

    def _remember(self, strategy: Rows, landed: Flags) -> None:
        rules = self._tables.rules
        self._mood = 2.0 * landed - 1
        trust = self._trust + np.where(landed, rules.trust_gain, -rules.trust_loss)
        self._trust = np.minimum(np.maximum(trust, 0.0), 1.0).round(9)
        recent = self._states[:, self._tables.env.layout["recent"]]
        for uses, kept in ((self._wear, 1 - rules.recovery), (recent, MEMORY)):
            uses *= kept
            uses[self._all, strategy] += 1

    def _hear(self, rows: Rows | slice, turn: Any, tells: Flags, hint: Array) -> None:
        """Garble what these users express, and add it to what was heard before."""
        tables, layout = self._tables, self._tables.env.layout
        heard, person, noise = self._states[rows], self._person[rows], self._noise[rows]
        hints, tones = heard[:, layout["need"]], heard[:, layout["tone"]]
        each, told = self._all[: len(heard)], self._told[rows]
        tone_draw, need_draw, reaction_draw, mood_draw = self.np_random.random((len(heard), 4)).T
        tones[each, _garble(tables.temperament[person], tones.shape[1], noise, tone_draw)] += 1
        hinted = ~told & (hint < tables.rules.volunteer * self._disclosure[rows])
        need = _garble(tables.need[person], hints.shape[1], noise * ~tells, need_draw)
        hints[tells] = 0
        hints[each, need] += tells | hinted
        reaction = (2 * _garble(self._mood[rows] > 0, 2, noise, reaction_draw) - 1) * (turn > 0)
        mood = self._emotion[rows] + 50 * noise * (2 * mood_draw - 1)
        for name, values in (
            ("turn", turn),
            ("mood", np.minimum(np.maximum(mood, 0.0), talk.SUCCESS) / 50 - 1),
            ("reaction", reaction),
            ("told", told),
            ("false_belief", 2 * self._mistaken[rows]),
        ):
            heard[:, layout[name].start] = values
        heard[:, layout["rapport"].start] += reaction / 5
        self._states[rows] = heard

    def _observe(self) -> NDArray[np.float32]:
        layout, seen = self._tables.env.layout, self._states.astype(np.float32)
        turn, hints = seen[:, layout["turn"]], seen[:, layout["need"]]
        hints *= 2 / (~self._told + hints.sum(axis=1))[:, None]
        seen[:, layout["tone"]] *= 2 / (turn + 2)
        seen[:, layout["turn"]] = 2 * turn / talk.TURNS - 1
        return seen
