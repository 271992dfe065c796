"""The wrapper that gives any env a task."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from curriculum_gym.core.assignment import Assignment
from curriculum_gym.core.parameters import SEED, Parameter, Task, check_task, held_out
from curriculum_gym.core.raw_rewards import Totals
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.core.team import combined_targets
from curriculum_gym.errors import CurriculumError, check_format, own_copy
from curriculum_gym.teachers.specs import Curricula
from curriculum_gym.wrappers import adapters, raw_reward
from curriculum_gym.wrappers.adapters import Adapter, Env, Reset, Stack, Valued
from curriculum_gym.wrappers.agent_buffer import meet_buffer
from curriculum_gym.wrappers.applied import Function
from curriculum_gym.wrappers.attributes import Attributes
from curriculum_gym.wrappers.disturbances import Disturbances, Disturbed
from curriculum_gym.wrappers.members import Path, holding
from curriculum_gym.wrappers.observed_task import ObservedTask
from curriculum_gym.wrappers.own_teachers import OwnTeachers
from curriculum_gym.wrappers.physics import Physics
from curriculum_gym.wrappers.rebuilding import rebuilding_for
from curriculum_gym.wrappers.reset_arguments import ComputedOptions, Options, Seeds
from curriculum_gym.wrappers.reward_weights import RewardWeights

# Sets the tasks' generator apart from the env's own, which has the same seed.
_TASK_STREAM = 0x7A5C


class CurriculumWrapper(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Lets a curriculum move an env's task, and reports the task in force as ``info["task"]``.

    Reward weights take effect at the next step, and all else at the next reset. Bounds are
    ``(low, high)``, or a mapping of `Parameter`'s fields. ``{"choices": [...]}`` in their place
    makes the parameter an index, and the env is given the choice.

    Args:
        env: Any Gymnasium env.
        attributes: The bounds of attributes to set. An int with int bounds stays an integer. What
            the env's constructor works out from one is worked out again.
        apply: ``fn(env.unwrapped, task)``, or its dotted name. It runs whenever the task has
            changed, after the attributes are set, and again if a reset undoes its work.
        parameters: The bounds of parameters that only ``apply`` or ``reset_options`` can use.
        reward_weights: For each weight, its term: an ``info`` key, a function of a `Transition`,
            or ``"rest"``. True finds the terms of a MuJoCo v5 env.
        physics: MuJoCo multipliers, as names or with bounds: ``gravity``, ``mass``,
            ``contact_friction``, ``actuator_strength`` and ``damping``. True declares the first
            four. A name like ``mass.torso`` scales one body, geom, actuator or joint.
        options: The bounds or choices of values to pass as ``reset(options=...)``.
        observe_task: Add all parameters, or the named ones, to the observation.
        task: Values to start with in place of the defaults.
        curriculum: One teacher or several. The wrapper drives a copy from its own steps.
        seeds: The number of levels. The integer parameter ``seed`` then goes to
            ``reset(seed=...)``. Until a task names it, each episode draws one evenly.
        kwargs: The bounds of the constructor's arguments. The env is built again when they change.
        disturbances: The bounds of ``action_delay``, ``action_noise``, ``observation_noise``, and
            for MuJoCo ``push`` or ``push.BODY``.
        reset_options: ``fn(env.unwrapped, task, rng)``, or its dotted name. It runs before every
            reset, and returns that reset's options.
        widen_spaces: Widen a ``Box`` that an attribute bounds, so that it fits every task. False
            keeps the env's own spaces, for an agent that was trained on them.

    >>> env = CurriculumWrapper(gym.make("Pendulum-v1"), attributes={"g": (1.0, 12.0)})
    >>> env.set_task({"g": 2})
    >>> env.reset()[1]["task"], env.unwrapped.g
    ({'g': 2.0}, 2.0)
    """

    def __init__(
        self,
        env: Env,
        *,
        attributes: Mapping[str, Any] | None = None,
        apply: Callable[[Any, Task], object] | str | None = None,
        parameters: Mapping[str, Any] | Sequence[Parameter] | None = None,
        reward_weights: bool | Mapping[str, Any] | None = None,
        physics: bool | Sequence[str] | Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        observe_task: bool | Sequence[str] = False,
        task: Mapping[str, float] | None = None,
        curriculum: Curricula | None = None,
        seeds: int | None = None,
        kwargs: Mapping[str, Any] | None = None,
        disturbances: Mapping[str, Any] | None = None,
        reset_options: Callable[[Any, Task, np.random.Generator], Any] | str | None = None,
        widen_spaces: bool = True,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise CurriculumError(
                f"CurriculumWrapper wraps one Gymnasium env, not a {type(env).__name__}. Wrap "
                "gym.make(...), and then vectorise: make_vec_env takes wrapper_class=."
            )
        gym.utils.RecordConstructorArgs.__init__(
            self,
            attributes=attributes,
            apply=apply,
            parameters=parameters,
            reward_weights=reward_weights,
            physics=physics,
            options=options,
            observe_task=observe_task,
            task=task,
            curriculum=own_copy("A teacher", curriculum),
            seeds=seeds,
            kwargs=kwargs,
            disturbances=disturbances,
            reset_options=reset_options,
            widen_spaces=widen_spaces,
        )
        if parameters and not (apply or reset_options):
            raise CurriculumError(
                "parameters= needs apply=fn(env, task) or reset_options=fn(env, task, rng) to put "
                "them into effect."
            )
        if seeds or kwargs or options or reset_options:
            _check_resets_arrive(env)
        inherited, starting_task, requested = _inherit(env)
        weights = RewardWeights(env, reward_weights) if reward_weights else None
        disturbed = Disturbances(env, disturbances) if disturbances else None
        declared = Valued(_by_name(parameters or {}), {})

        def adapters_for(stack: Stack) -> list[Adapter]:
            moved = Attributes(stack, attributes) if attributes else None
            added = [
                weights,
                rebuilding_for(stack, kwargs or {}, moved, bool(apply), widen_spaces),
                moved,
                Physics(stack, physics) if physics else None,
                Options(options) if options else None,
                None if seeds is None else Seeds(stack, seeds),
                Function(stack, apply, declared) if apply else None,
                ComputedOptions(stack, reset_options, declared) if reset_options else None,
                disturbed,
            ]
            return [*inherited, *filter(None, added)]

        self._adapters = [adapters_for(stack) for stack in adapters.level_stacks(env)]
        self._parameters = adapters.gather([*self._adapters[0], declared])
        self._weights = {one.name for one in self._parameters if one.kind == "reward"}
        self._assignment = Assignment(self._parameters, starting_task)
        inner = next(
            (one for one in adapters.layers(env) if isinstance(one, CurriculumWrapper)), None
        )
        self._seeds: int = int(seeds or (inner._seeds if inner else 0))
        self._draws_seeds: bool = bool(seeds or (inner and inner._draws_seeds))
        self._draws_seeds &= SEED not in (task or {})
        if inner and inner._seeds:
            inner.pin_task({})  # This wrapper checks the seeds, held-out ones too.
        self._assignment.set_task(task or {})
        self._reward_weights = weights
        env, self._raw = raw_reward.install(env, weights, has_forces=bool(self._weights))
        gym.Wrapper.__init__(self, Disturbed(env, disturbed) if disturbed else env)

        self._observed = None
        if observe_task:
            self._observed = ObservedTask(env.observation_space, self._parameters, observe_task)
            self.observation_space = self._observed.space
        self._generator = np.random.default_rng()
        self._task: Task = {}
        self._overlay: Task = {}
        self._wiped: set[Path] = set()
        self._driver = OwnTeachers(curriculum or requested or [], self._parameters)
        self._driver.publish(self._call)
        self._only_reports = not (self._weights or self._observed or self._driver.teachers)
        self._put_in_force(dict(self._assignment.task))

    @property
    def curricula(self) -> list[Teacher]:
        """The teachers that this wrapper drives: its own copies of those that it was given."""
        return self._driver.teachers

    @property
    def raw_tally(self) -> Totals:
        """The episode so far: its steps, and its return before any wrapper rescaled it."""
        return self._raw.raw_tally

    @property
    def observed_parameters(self) -> tuple[str, ...]:
        """The parameters that ``observe_task`` adds to the observation."""
        return self._observed.names if self._observed else ()

    def get_parameters(self) -> tuple[Parameter, ...]:
        """All that can be moved. Reward weights come first, in the order of ``info["forces"]``."""
        return self._parameters

    def get_task(self) -> Task:
        """The task in force."""
        return dict(self._task)

    def get_target(self) -> Task:
        """The first target of the teachers that this wrapper drives."""
        return combined_targets(self.curricula)[0]

    def get_targets(self) -> list[Task]:
        """All of their targets, or none if it drives no teacher."""
        return combined_targets(self.curricula) if self.curricula else []

    def set_task(self, task: Mapping[str, float]) -> None:
        """Change the named parameters. If any value is refused, nothing changes."""
        checked = self._assignment.set_task(task)
        self._draws_seeds &= SEED not in checked
        weights = {name: value for name, value in checked.items() if name in self._weights}
        if weights and self._task:
            self._put_in_force(self._task | weights)

    def set_mix(self, tasks: Sequence[Mapping[str, float]], probabilities: Sequence[float]) -> None:
        """Draw one of ``tasks`` at each reset, until `set_task` names one of their parameters."""
        self._assignment.set_mix(tasks, probabilities)
        self._draws_seeds &= SEED not in tasks[0]

    def pin_task(self, task: Mapping[str, float]) -> None:
        """For evaluation: stop this wrapper's curricula at their target, then set ``task``.

        From now on ``seed`` may name a level that training never draws.
        """
        if self._seeds:
            self._assignment.parameters = tuple(held_out(self._parameters))
        self.set_task(self.get_target() | check_task(self._assignment.parameters, task))
        self._driver = OwnTeachers([], self._parameters)

    def overlay_task(self, task: Mapping[str, float]) -> None:
        """For evaluation: lay these values over each episode's task, until the next call."""
        allowed = held_out(self._parameters) if self._seeds else self._parameters
        self._overlay = check_task(allowed, task)

    def state_dict(self) -> dict[str, Any]:
        """The state of the teachers that this wrapper drives, as versioned, plain JSON data."""
        return {"format": 1, "curricula": self._driver.states()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`, from the next reset."""
        check_format("The saved state", state.get("format"), 1)
        self._driver.load_states(state["curricula"])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. ``options={"task": {...}}`` sets values for this episode alone."""
        if seed is not None:
            self._generator = np.random.default_rng([_TASK_STREAM, seed])
        if self._driver.teachers:
            self._driver.begin_episode(self._call, seed)
        task = self._assignment.draw(self._generator)
        if self._draws_seeds:
            task[SEED] = int(self._generator.integers(self._seeds))
        task |= self._overlay
        if options and isinstance(options.get("task"), Mapping):
            task |= check_task(self._assignment.parameters, options["task"])
            options = {key: value for key, value in options.items() if key != "task"} or None
        observation, info = self._reset_under(task, seed, options)
        if self._observed:
            observation = self._observed.extend(observation)
        task = self._task.copy()
        if self._weights:
            moved = self._weights & {name for one in self.curricula for name in one.names}
            observed = self._weights.intersection(self.observed_parameters)
            task = meet_buffer(task, moved, observed) if moved or observed else task
        return observation, {**info, "task": task}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step, and report the task that it ran under."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        info["task"] = self._task.copy()  # The layer that adds up rewards has made this dict anew.
        if self._only_reports:
            return observation, reward, terminated, truncated, info
        if self._weights and len(info.get("forces", ())) != len(self._weights):
            raise CurriculumError(
                f"The env has reward weights ({', '.join(sorted(self._weights))}), so each step "
                "needs info['forces'], with a number for each. Add it, or use reward_weights=."
            )
        if self._driver.teachers:
            self._driver.step(float(reward), terminated or truncated, info, self._call)
        if self._observed:
            observation = self._observed.extend(observation)
        return observation, reward, terminated, truncated, info

    def get_wrapper_attr(self, name: str) -> Any:
        """As Gymnasium's, but a goal env's ``compute_reward`` carries the reward weights."""
        found = super().get_wrapper_attr(name)
        if name == "compute_reward" and self._reward_weights:
            return self._reward_weights.in_hindsight(found)
        return found

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._put_in_force(self._task)  # A copied adapter takes its work to be lost.

    def _reset_under(self, task: Task, seed: int | None, options: Any) -> tuple[Any, Any]:
        """Reset the env. If that is seen to undo the task, do it again with the task held."""
        chosen, wiped = self._adapters_for(task), self._wiped
        is_new, is_settled = task != self._task, False
        while not is_settled:
            reset = Reset(seed, options, self._generator, {}, wiped)
            for adapter in chosen:
                if is_new:
                    adapter.update(task)
                adapter.before_reset(reset)
            if is_new:
                self._show(task)
            if wiped:
                with holding(reset.pins[path] for path in wiped if path in reset.pins):
                    result = self.env.reset(seed=reset.seed, options=reset.options)
            else:
                result = self.env.reset(seed=reset.seed, options=reset.options)
            reset.observation, is_settled = result[0], True
            for path, pin in reset.pins.items():
                if not pin.holds() and path not in wiped:
                    wiped.add(path)
                    is_settled = False
            for adapter in chosen:
                if adapter.after_reset(reset):
                    is_settled = False
        return result

    def _adapters_for(self, task: Task) -> list[Adapter]:
        return self._adapters[int(task["level"]) if len(self._adapters) > 1 else 0]

    def _put_in_force(self, task: Task) -> None:
        for adapter in self._adapters_for(task):
            adapter.update(task)
        self._show(task)

    def _show(self, task: Task) -> None:
        if self._observed:
            self._observed.show(task)
        self._task = task

    def _call(self, method: str, *arguments: Any) -> None:
        getattr(self, method)(*arguments)


def _inherit(env: Env) -> tuple[list[Adapter], Task, Any]:
    """The adapter, task and requested curriculum of an env that already has parameters."""
    for layer in adapters.layers(env):
        if isinstance(layer, CurriculumWrapper):
            if layer.curricula:
                raise CurriculumError(
                    "The env already drives a curriculum. Give it to the outer wrapper instead."
                )
            return [adapters.Forwarded(layer)], layer._assignment.task, None
    base: Any = env.unwrapped
    if hasattr(base, "task_parameters"):
        return [adapters.Declared(base)], base.task, base.requested_curriculum
    return [], {}, None


def _by_name(parameters: Mapping[str, Any] | Sequence[Parameter]) -> Mapping[str, Any]:
    if isinstance(parameters, Sequence) and all(isinstance(one, Parameter) for one in parameters):
        return {one.name: one for one in parameters}
    return adapters.check_mapping("parameters", parameters)


def _check_resets_arrive(env: Env) -> None:
    for layer in adapters.layers(env):
        if isinstance(layer, gym.Wrapper) and hasattr(layer, "was_real_done"):
            raise CurriculumError(
                f"{type(layer).__name__} resets the game only when all lives are lost, so most "
                "tasks would not reach it. Put it outside the CurriculumWrapper."
            )
