"""The callback that moves tasks and temperatures."""

import pickle
import warnings
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from curriculum_gym.callbacks import temperature
from curriculum_gym.callbacks.pinning import pin_stock_evaluations
from curriculum_gym.callbacks.policy_entropy import check_has_entropy, head_entropies
from curriculum_gym.callbacks.recording import (
    RecordingCallback,
    all_callbacks,
    check_raw_rewards,
    check_shows_steps,
    env_parameters,
    shared_parameters,
    shows_steps,
)
from curriculum_gym.callbacks.replay import ReplayWeights, end_stored_episodes
from curriculum_gym.callbacks.return_scale import ReturnScale
from curriculum_gym.callbacks.saved_state import OnDemand, model_state
from curriculum_gym.callbacks.value_errors import ValueErrors, has_critic
from curriculum_gym.core.driver import Driver
from curriculum_gym.core.parameters import TEMPERATURE, Parameter, Task
from curriculum_gym.core.parts import Feedback
from curriculum_gym.core.recorder import UPDATE_EVERY, Recorder
from curriculum_gym.core.team import check_disjoint, combined_boost, log_values
from curriculum_gym.errors import CurriculumError, CurriculumWarning, check_count
from curriculum_gym.teachers.specs import Curricula, as_curricula
from curriculum_gym.wrappers.probe import takes_tasks

# Off-policy agents have no rollouts to measure entropy at the end of.
_ENTROPY_EVERY = 500


class CurriculumCallback(RecordingCallback):
    """Moves the envs' task, the agent's temperature or both, for any SB3 agent.

    The teachers' state rides on the model, as ``model.curriculum_state``. They go on from it
    under ``learn(reset_num_timesteps=False)``, and start afresh otherwise.

    Args:
        curriculum: A `Teacher`, its description as plain data, or a list of either. They are
            moved in place.
        update_every: The timesteps between updates. The end of a rollout is always one.
        pin_evaluation: Give the env of any stock ``EvalCallback`` the target task. If there
            are several, each of its episodes draws one.
    """

    def __init__(
        self,
        curriculum: Curricula,
        *,
        update_every: int = UPDATE_EVERY,
        pin_evaluation: bool = True,
    ) -> None:
        super().__init__()
        self.curricula = as_curricula(curriculum)
        if not self.curricula:
            raise CurriculumError("The list of curricula is empty. Give one, or drop the callback.")
        self.update_every = check_count("update_every", update_every)
        self.pin_evaluation = pin_evaluation
        self._left_off: tuple[Any, Any] = (None, None)
        self._updated_at = 0
        self._entropy: float | None = None

    @property
    def curriculum(self) -> Any:
        """The first teacher, for the usual case of only one."""
        return self.curricula[0]

    def flush(self) -> None:
        """Update now, so that the state on the model covers every step taken."""
        steps = self.model.num_timesteps - self._updated_at
        if steps <= 0 and not self._recorder.has_episodes:
            return
        self._updated_at = self.model.num_timesteps
        entropy, self._entropy = self._entropy, None
        current = temperature.read_temperature(self.model)
        if self._value_errors and not self._on_policy:
            self._recorder.add_value_errors(self._value_errors.drain())
        recorded = self._recorder.drain()
        self._driver.hear(steps=steps, entropy=entropy, temperature=current, **recorded)
        self._return_scale.observe(Feedback(steps, **recorded))
        self._publish()

    def _on_training_start(self) -> None:
        family = [one for one in all_callbacks(self) if isinstance(one, CurriculumCallback)]
        self._family, self._last = family, family[-1]
        self._all_curricula = [teacher for one in family for teacher in one.curricula]
        self._on_policy = hasattr(self.model, "rollout_buffer")
        self._sees_steps = shows_steps(self.model)
        if self is family[0]:
            before = getattr(self.model, "curriculum_state", {}).get("callbacks", {})
            # Read now, before the teachers that an interrupted call left it to are prepared anew.
            self._before = {key: dict(saved.items()) for key, saved in before.items()}
            model_state(self.model, starts_afresh=self.model.num_timesteps == 0)
        self._check_can_move()

        saved = self._left_off[0] if self._left_off[1] is self.model._last_obs else None
        # A learn() call that follows on from the last one keeps the episodes under way.
        follows_on = saved is not None and saved is self._state["callbacks"].get(self._key)
        if not follows_on:
            self._prepare(shared_parameters(self.training_env), family[0]._before)
        self._check_needs()
        if self.pin_evaluation:
            pin_stock_evaluations(self, self._driver.targets)
        # SB3 reset the envs before they had a task, or left them in episodes of unknown return.
        joins_late = self._driver.needs_episodes and self.model.num_timesteps > 0
        needs_reset = (self._moves_env or joins_late) and not follows_on
        if self is self._last:
            self._start_temperature()
        self._publish(is_ready=self is self._last)
        if needs_reset:
            self._reset_envs()

    def _on_rollout_start(self) -> None:
        # An agent such as GRPO resets its envs between rollouts.
        if self._on_policy and self.model._last_episode_starts is not None:
            self._recorder.abandon(np.flatnonzero(self.model._last_episode_starts).tolist())

    def _on_step(self) -> bool:
        if not self._sees_steps:
            return True
        rewards = self._record(self._driver.needs_forces or self._return_scale.is_needed)
        if self._driver.needs_episodes:
            self._track_episodes(rewards, self._agent_task)
        if self._value_errors:
            self._value_errors.add_step(self.locals)
        self._recorder.watch_for_ends(self.locals["dones"])
        now = self.num_timesteps
        if now - self._updated_at >= self.update_every:
            crossed = now // _ENTROPY_EVERY > self._updated_at // _ENTROPY_EVERY
            if crossed and not self._on_policy:
                self._measure_entropy()
            self.flush()
        self.keep_logged()
        return True

    def _on_rollout_end(self) -> None:
        if not self._on_policy and self._sees_steps:
            return
        self._measure_entropy()
        if self._value_errors:
            self._recorder.add_value_errors(self._value_errors.drain())
        self.flush()

    def _on_training_end(self) -> None:
        self.flush()
        saved = self._state["callbacks"]
        saved[self._key] = dict(saved[self._key].items())
        self._left_off = (saved[self._key], self.model._last_obs)
        if self is self._last:
            self._end_boost()

    @property
    def _names(self) -> list[str]:
        return [name for teacher in self.curricula for name in teacher.names]

    @property
    def _moves_env(self) -> bool:
        return self._names != [TEMPERATURE.name]

    @property
    def _key(self) -> str:
        return ",".join(self._names)

    @property
    def _state(self) -> dict[str, Any]:
        return self.model.curriculum_state  # type: ignore[attr-defined]

    def _check_can_move(self) -> None:
        if self._moves_env and not takes_tasks(self.training_env):
            name = next((name for name in self._names if name != TEMPERATURE.name), "name")
            raise CurriculumError(
                f"The curriculum moves {name!r}, but the env has no CurriculumWrapper. Wrap it: "
                f"CurriculumWrapper(env, attributes={{{name!r}: (low, high)}})."
            )

    def _check_needs(self) -> None:
        """Refuse what the prepared teachers cannot have, here in the learner's process."""
        env, model, driver = self.training_env, self.model, self._driver
        self_driven = env.env_method("get_target", indices=[0])[0] if takes_tasks(env) else {}
        check_disjoint([*(one.names for one in self._all_curricula), self_driven])
        if TEMPERATURE.name in self._names or any(one.boosts for one in self.curricula):
            temperature.check_has_temperature(model)
        if driver.needs_episodes or driver.needs_samples:
            check_shows_steps(model)
        if driver.needs_entropy:
            check_has_entropy(model)
        judged = [one for one in self.curricula if one.needs_episodes]
        if not all(one.needs_success or isinstance(one.success, str) for one in judged):
            check_raw_rewards(env)
        self._replay = ReplayWeights(model, self.curricula, env_parameters(env))

    def _prepare(self, parameters: Sequence[Parameter], before: dict[str, Any]) -> None:
        model, now = self.model, self.model.num_timesteps
        self._driver = Driver(
            self.curricula,
            [*parameters, TEMPERATURE],
            model.n_envs,
            horizon=max(int(model._total_timesteps) - now, 1),
            warmup=max(getattr(model, "learning_starts", 0) - now, 0),
            has_agent=True,
            has_critic=self._sees_steps and has_critic(model),
            has_steps=True,
            group_size=getattr(model, "group_size", 1),
            seed=_global_seed() if model.seed is None else model.seed,
        )
        saved = before.get(self._key)
        if saved and now:
            self._driver.load_states(saved["curricula"])
        elif saved and _had_arrived(saved) and any(one.obstacle() for one in self.curricula):
            warnings.warn(
                f"This model had finished its curriculum on {self._key}, which now restarts from "
                "its first task. To stay at the target, pass reset_num_timesteps=False to learn(), "
                "or drop the callback and give the env the target task.",
                CurriculumWarning,
                stacklevel=2,
            )
        # A model saved between two updates has a few steps that its teachers have not counted.
        is_recent = saved and 0 <= now - saved["timesteps"] <= self.update_every + model.n_envs
        self._updated_at = saved["timesteps"] if saved and is_recent else now
        self._recorder = Recorder(model.n_envs, self._driver)
        self._value_errors = ValueErrors(model) if self._driver.needs_value_errors else None
        self._return_scale = ReturnScale(model, parameters, self._names)
        self._entropy = None

    def _end_boost(self) -> None:
        if self._state["unboosted"] is not None:
            temperature.set_temperature(self.model, self._state["unboosted"])
            self._state["unboosted"] = None

    def _start_temperature(self) -> None:
        """Note the coefficient that gates may boost, unless a curriculum sets it anyway."""
        self._end_boost()  # The model may have been saved during one.
        boosts = any(one.boosts for one in self._all_curricula)
        if not boosts or any(TEMPERATURE.name in one.names for one in self._all_curricula):
            return
        current = temperature.read_temperature(self.model)
        if not current or temperature.tunes_temperature(self.model):
            raise CurriculumError(
                "A gate's boost multiplies the entropy coefficient, and this agent's is 0 or "
                "tuned automatically. Give it a fixed one, like ent_coef=0.01, or drop the boost."
            )
        self._state["unboosted"] = current

    def _publish(self, is_ready: bool = True) -> None:
        """Pass the tasks on. The run's other curricula are ready once the last has started."""
        self._driver.publish(self.training_env.env_method)
        self._tasks = self._driver.tasks()
        task = {name: value for one in self._tasks for name, value in one.items()}
        self._agent_task: Task = {name: task[name] for name in task.keys() & {TEMPERATURE.name}}
        self._replay.follow()
        self._return_scale.follow(task)
        self._state["callbacks"][self._key] = OnDemand({"timesteps": self._updated_at}, self._saved)
        if is_ready:
            # One callback holds the values for all, so that none repeats another's stale ones.
            tasks = [task for one in self._family for task in one._tasks]
            self._last._log(log_values(self._all_curricula, tasks) | self._apply_temperature(tasks))

    def _saved(self) -> dict[str, Any]:
        arrived = not any(teacher.obstacle() for teacher in self.curricula)
        return {"curricula": self._driver.states(), "arrived": arrived}

    def _apply_temperature(self, tasks: Sequence[Task]) -> dict[str, float]:
        scheduled = (task.get(TEMPERATURE.name) for task in tasks)
        base = next(filter(None, scheduled), self._state["unboosted"])
        if base is None:
            return {}
        boosted = base * combined_boost(self._all_curricula)
        temperature.set_temperature(self.model, boosted)
        return {f"curriculum/{TEMPERATURE.name}": boosted}

    def _measure_entropy(self) -> None:
        if self._driver.needs_entropy:
            self._entropy = sum(head_entropies(self.model))

    def _reset_envs(self) -> None:
        model = self.model
        end_stored_episodes(getattr(model, "replay_buffer", None))
        model._last_obs = self.training_env.reset()  # type: ignore[assignment]
        model._last_episode_starts = np.ones(model.n_envs, dtype=bool)
        if normalizer := model.get_vec_normalize_env():
            model._last_original_obs = normalizer.get_original_obs()


def _global_seed() -> int:
    """A seed that follows NumPy's global generator, as an unseeded agent does, and leaves it be."""
    return zlib.crc32(pickle.dumps(np.random.get_state()))


def _had_arrived(saved: dict[str, Any]) -> bool:
    # A path counts as finished at its end, whatever its gates say. The first release has only this.
    return saved.get("arrived") or all(one.get("progress") == 1 for one in saved["curricula"])
