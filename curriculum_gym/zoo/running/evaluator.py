"""The callback that evaluates a run, and writes its scores and its best model."""

import math
import warnings

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.callbacks import TargetEvalCallback
from curriculum_gym.callbacks.episodes import (
    EpisodeRecord,
    TaskScore,
    by_task,
    summarize,
    with_target_scores,
)
from curriculum_gym.callbacks.evaluation import teachers_of
from curriculum_gym.callbacks.normalizers import STATISTICS, load_statistics, pooled_statistics
from curriculum_gym.callbacks.pinning import pin_task
from curriculum_gym.callbacks.recording import all_callbacks, env_parameters
from curriculum_gym.core.parameters import SEED
from curriculum_gym.core.task_sets import MAP, TARGET, distinct
from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.zoo.building.agent_building import make_evaluation_env
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.evaluating.probes import BATCH_WIDTH, Probes
from curriculum_gym.zoo.storage import run_folder
from curriculum_gym.zoo.storage.csv_files import as_csv
from curriculum_gym.zoo.storage.model_files import SAVED_STATISTICS, load_weights, save_agent
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.run_record import RunRecord
from curriculum_gym.zoo.storage.task_tables import OUTCOMES, scores_header

_COLUMNS = ("steps", "return", "return_std", "discounted_return", "length", "success")
_WORST_COLUMNS = ("worst_return", "worst_success")
_DEFAULT_EVALUATIONS = 10
# Roughly what an evaluation step costs, in training steps. A batch's step is one step of all its
# envs, as it takes about as long whatever their number.
_ON_POLICY_COST, _OFF_POLICY_COST, _BATCH_COST = 0.5, 0.15, 0.2


class Evaluator(TargetEvalCallback):
    """Evaluates as the preset says, and keeps the scores' files and the best model up to date."""

    def __init__(self, env: VecEnv, preset: Preset, folder: RunFolder) -> None:
        settings = preset.eval
        super().__init__(
            env,
            settings.every or max(preset.steps // _DEFAULT_EVALUATIONS, 1),
            settings.episodes,
            deterministic=settings.deterministic,
            gamma=settings.gamma,
            sets=settings.sets,
            success=settings.success,
            min_return=settings.min_return,
            best_by=settings.best_by or "return",
        )
        self._preset, self._folder = preset, folder
        self._parameters = env_parameters(env)
        self._probes: Probes | None = None
        self._probe_env = env

    def close(self) -> None:
        """Close the envs that this made for itself."""
        if self._probe_env is not self.eval_env:
            self._probe_env.close()

    def evaluate(self) -> None:
        self._keep_statistics()
        super().evaluate()
        self.write_history()
        scores = self.scores | self._probe()
        if MAP in scores:
            scores[MAP] = with_target_scores(scores[MAP], scores[TARGET])
        if len(scores[TARGET]) == 1:
            del scores[TARGET]  # evaluations.csv has it.
        self._append_scores(scores)

    def final_records(self) -> list[EpisodeRecord]:
        """The last model's episodes on the targets, with as many tries as the preset asks for."""
        tries = self._preset.eval.tries
        return self.records if self.records and tries == 1 else self._run(self._sets[TARGET], tries)

    def best_return(self) -> float:
        """The best model's return on seeds that did not choose it. The agent takes its weights."""
        try:
            load_weights(self.model, self._folder.path / run_folder.BEST_MODEL, "this run")
        except CurriculumError:  # There is none, or release 0.1 saved it without its statistics.
            return math.nan
        held_out = self._sets[TARGET]._replace(is_held_out=True)
        return summarize(self._run(held_out, self._preset.eval.tries))["return"]

    def run_record(self) -> RunRecord:
        """The env's parameters, the teachers' and the targets, for run.json."""
        rest = {}
        if self._parameters:
            self.eval_env.reset()
            rest = self.eval_env.env_method("get_task", indices=[0])[0]
            if SEED not in self._targets[0]:
                rest.pop(SEED, None)
        return RunRecord(
            parameters=list(self._parameters),
            teachers=[list(teacher.names) for teacher in teachers_of(all_callbacks(self))],
            targets=[rest | task for task in self._sets[TARGET].tasks],
            target_count=len(distinct(self._targets)),
        )

    def write_history(self) -> None:
        """Write evaluations.csv."""
        has_worst = any("worst_return" in entry for entry in self.history)
        columns = _COLUMNS + (_WORST_COLUMNS if has_worst else ())
        rows = [[entry.get(name) for name in columns] for entry in self.history]
        self._folder.write_text(run_folder.EVALUATIONS, as_csv([columns, *rows]))

    def _on_training_start(self) -> None:
        super()._on_training_start()
        self._has_statistics = self.training_env.has_attr(STATISTICS)
        if self._has_statistics and hasattr(self.model, SAVED_STATISTICS):
            load_statistics(self.training_env, getattr(self.model, SAVED_STATISTICS))
        wanted = self._preset.eval.probes
        if wanted is False:
            return
        is_batch = self.eval_env.has_attr("pin_tasks")
        cost = _OFF_POLICY_COST if isinstance(self.model, OffPolicyAlgorithm) else _ON_POLICY_COST
        cost *= self.eval_env.num_envs
        if is_batch:
            cost = _BATCH_COST * self.model.n_envs
            self._probe_env = make_evaluation_env(self._preset.env, BATCH_WIDTH)
            pin_task(self._probe_env, self._targets[0], self.training_env)
        self._probes = Probes(
            self._state.setdefault("probes", {}),
            teachers_of(all_callbacks(self)),
            self._parameters,
            self._preset.steps,
            width=self._probe_env.num_envs,
            step_cost=0.0 if wanted else cost,
            is_fine=bool(wanted) or is_batch,
        )

    def _on_rollout_start(self) -> None:
        self._keep_statistics()
        super()._on_rollout_start()

    def _keep_statistics(self) -> None:
        """``NormalizeObservation``'s statistics ride on the model, so that every save has them."""
        if self._has_statistics:
            setattr(self.model, SAVED_STATISTICS, pooled_statistics(self.training_env))

    def _probe(self) -> dict[str, list[TaskScore]]:
        if self._probes is None:
            return {}
        scores = {}
        latest = self.history[-1]
        due = self._probes.due(int(latest["steps"]), self._sets[TARGET], latest["length"])
        for name, chosen in due.items():
            if name in self.scores:
                continue
            try:
                records = self._run(chosen, env=self._probe_env)
            except Exception as error:
                # Nobody asked for these tasks, so an env that cannot run one must not end the run.
                self._give_up_probes(name, error)
                break
            self._probes.charge(name, [record.length for record in records])
            scores[name] = by_task(records, chosen)
        return scores

    def _give_up_probes(self, name: str, error: Exception) -> None:
        self._probes = None
        if self.eval_env.has_attr("overlay_task"):
            self.eval_env.env_method("overlay_task", {})
        warnings.warn(
            f"The env failed on a task of the set {name!r} ({error!r:.200}), so the run goes on "
            "with no map and no scores on earlier tasks. 'eval: {probes: false}' leaves them out.",
            CurriculumWarning,
            stacklevel=2,
        )

    def _append_scores(self, scores: dict[str, list[TaskScore]]) -> None:
        names = [parameter.name for parameter in self._parameters]
        steps = self.model.num_timesteps
        rows = [
            [name, steps, *map(one.task.get, names), *map(one.means.get, OUTCOMES), one.episodes]
            for name, tasks in scores.items()
            for one in tasks
        ]
        if rows:
            self._folder.append_rows(run_folder.SCORES, scores_header(names), rows)

    def _save_best(self) -> None:
        save_agent(self.model, self._folder.path / run_folder.BEST_MODEL)
