"""Translate between a `PromptLoop` and TRL's ``GRPOTrainer`` or ``RLOOTrainer``."""

import itertools
import json
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from transformers import TrainerCallback

from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.language.family import Run
from curriculum_gym.language.groups import DRAW, Draw, Group, plain_cells
from curriculum_gym.language.loop import STATE_FORMAT, TOKENS, PromptLoop
from curriculum_gym.language.record import Record
from curriculum_gym.language.rewards import Scores, gather, text_of, weighted_sum
from curriculum_gym.language.trl_support import Live, LiveText, check_settings

# Where the state stands among trainer_state.json's stateful_callbacks. It is not the callback's
# class name, or restore_callback_states_from_checkpoint would build a new one with no teacher.
STATE_KEY = "PromptCurriculum"
_PREVIEW_BATCH = 64


class PromptCallback(TrainerCallback):
    """Asks for the rows that a trainer reads, tells of its rewards, and keeps its checkpoints.

    Every process has teachers of its own, and all hear of the whole batch. All train on the rows
    of the first, since a teacher or a ``make`` with its own source of chance could differ.
    """

    def __init__(self, loop: PromptLoop) -> None:
        self._loop = loop
        self._state: Any = None
        self._record: Record | None = None
        self._is_next_reader_training = False
        self._steps_in_all = 0

    def dataset(self) -> Any:
        """The rows, as TRL takes them."""
        from datasets import IterableDataset

        return IterableDataset.from_generator(Live(self._rows))

    def on_init_end(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        check_settings(args, any(teacher.needs_entropy for teacher in self._loop.teachers))
        self._args, self._state, self._model = args, state, model

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        self.on_init_end(args, state, control, model)
        loop, done = self._loop, state.global_step
        self._size = args.generation_batch_size // args.num_generations
        seed = args.seed if args.data_seed is None else args.data_seed
        loop.start(Run(max(state.max_steps - done, 1), seed, self._size, args.num_generations))
        loop.pending.clear()
        self._scored: list[Draw] = []
        self._entropy: float | None = None
        self._first_step = self._steps_told = done
        self._steps_before, self._has_scored = self._steps_in_all, False
        self._has_ever_scored = False
        if saved := state.stateful_callbacks.get(STATE_KEY):
            self._load(json.loads(saved))
        elif done:
            warnings.warn(
                "This checkpoint was trained without a PromptCurriculum, so a new teacher starts "
                "from its first task.",
                CurriculumWarning,
                stacklevel=2,
            )
        self._steps_in_all = self._steps_before + done
        # No hook comes just before a save, and a large state is slow to build at every step.
        state.stateful_callbacks[STATE_KEY] = LiveText(self._saved)
        if args.should_save:
            self._record = Record(loop.families, args.output_dir, self._steps_in_all)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_next_reader_training = True

    def on_substep_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._has_scored = False

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._has_scored, self._steps_in_all = False, self._steps_before + state.global_step
        passes = (state.global_step - self._first_step) * args.gradient_accumulation_steps
        if passes >= self._uses and not self._has_ever_scored:
            raise CurriculumError(
                "The teacher has heard no reward, so it would never move. Give the trainer "
                "prompts.watch(reward) in place of reward."
            )

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if logs.get("entropy") is not None:
            self._entropy = logs["entropy"]
        if self._record:
            is_eval = any(key.startswith("eval_") for key in logs)
            self._record.write(self._steps_in_all, "eval" if is_eval else "train", logs)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.stateful_callbacks[STATE_KEY] = self._saved()

    def hear(self, batch: Mapping[str, Any], scores: Sequence[tuple[str, Scores]]) -> None:
        """Take in a reward function's arguments, and each watched function's name and scores."""
        is_ours = self._state is not None and batch.get("trainer_state") is self._state
        if DRAW in batch and not is_ours:
            raise CurriculumError(
                "The trainer lacks the curriculum's callback. Add callbacks=[prompts.callback]."
                if "trainer_state" in batch
                else "A watched reward teaches only under a TRL trainer. In a loop of your own, "
                "use batch = prompts.ask(n) and prompts.tell(batch, rewards)."
            )
        if is_ours and self._model.training:
            self._train(batch, scores)
        elif DRAW in batch:
            groups = self._groups(batch, scores)
            if self._record:
                self._record.count(groups, "eval")

    def _train(self, batch: Mapping[str, Any], scores: Sequence[tuple[str, Scores]]) -> None:
        if self._has_scored:
            raise CurriculumError(
                "Two reward functions are watched apart, so the teacher would hear of each "
                "completion twice. Watch one, or all at once: prompts.watch([first, second])."
            )
        if DRAW not in batch:
            raise CurriculumError(
                f"The trainer's rows have no {DRAW!r} column, so the teacher did not choose them. "
                "Give the trainer train_dataset=prompts.dataset, and keep that column in a map."
            )
        loop, groups = self._loop, self._groups(batch, scores)
        self._has_scored = self._has_ever_scored = True
        numbers = [group.draw.number for group in groups]
        if numbers == [draw.number for draw in self._scored]:
            return  # A run that resumes between two uses of a batch scores it again.
        # The trainer reads all of a step's batches at once, and its loader one more.
        oldest = loop.batches - math.ceil(self._args.gradient_accumulation_steps / self._uses) - 1
        if any(one.number not in loop.pending or one.batches < oldest for one, _ in groups):
            raise CurriculumError(
                "The trainer's prompts are stale, so something holds prompts back from it. Do not "
                "shuffle prompts.dataset, map it in batches, or copy its rows into another dataset."
            )
        step = self._state.global_step + 1
        for name, value in loop.tell(groups, step - self._steps_told, self._entropy).items():
            batch["log_metric"](name, value)
        self._scored, self._steps_told, self._entropy = [one for one, _ in groups], step, None
        # Earlier rows were filtered out of the dataset.
        loop.pending = {n: draw for n, draw in loop.pending.items() if n > max(numbers)}
        if self._record:
            self._record.count(groups, "train")

    def _groups(
        self, batch: Mapping[str, Any], scores: Sequence[tuple[str, Scores]]
    ) -> list[Group]:
        """The groups of the whole batch, of which this process may hold parts."""
        weights = self._weights(len(scores))
        columns = {name: cells for name, cells in batch.items() if isinstance(cells, list)}
        columns["prompt"] = columns.pop("prompts")
        del columns["completions"]
        own = []
        for i, completion in enumerate(batch["completions"]):
            given = {name: values[i] for name, values in scores}
            info = given | {"completion": text_of(completion)}
            info[TOKENS] = len(batch["completion_ids"][i])
            terms = [values[i] for _, values in scores]
            if [w for w, x in zip(weights, terms, strict=True) if x is not None and x == x] != [1]:
                info["is_success"] = None  # Of a weighted sum, 1 is not full marks.
            row = plain_cells({name: cells[i] for name, cells in columns.items()})
            own.append((row, weighted_sum(terms, weights), info))
        by_draw = itertools.groupby(gather(own), lambda completion: completion[0][DRAW])
        rows, rewards, infos = zip(*(zip(*group, strict=True) for _, group in by_draw), strict=True)
        return self._loop.judge([same[0] for same in rows], rewards, infos)

    def _weights(self, count: int) -> Sequence[float]:
        given = self._args.reward_weights
        if count == 1 or given is None:
            return [1.0] * count
        if len(given) != count:
            raise CurriculumError(
                f"The trainer has {len(given)} reward_weights, and {count} functions are watched, "
                "so their weights are unknown. Watch one function, or the list of all of them."
            )
        return given

    @property
    def _uses(self) -> int:
        """The forward passes that one batch of completions serves."""
        return self._args.steps_per_generation * self._args.num_iterations

    def _rows(self) -> Iterator[dict[str, Any]]:
        """Rows for training. Any other reader, such as a trainer's constructor, gets a preview."""
        loop = self._loop
        is_training, self._is_next_reader_training = self._is_next_reader_training, False
        if not is_training:
            for first in itertools.count(0, _PREVIEW_BATCH):
                yield from loop.preview(first, _PREVIEW_BATCH)
        passes = self._first_step * self._args.gradient_accumulation_steps
        skipped, used = (0, 0) if self._args.ignore_data_skip else divmod(passes, self._uses)
        if skipped:
            stand_in = loop.row(self._scored[0]) if self._scored else loop.preview(0, 1)[0]
            yield from map(dict, itertools.repeat(stand_in, skipped * self._size))
        if not used or len(self._scored) != self._size:
            self._scored = []
        due = [*self._scored, *loop.pending.values()]
        while True:
            rows, due = list(map(loop.row, due[: self._size])), due[self._size :]
            rows += loop.ask(self._size - len(rows))
            yield from gather(rows if self._args.process_index == 0 else [])

    def _saved(self) -> str:
        place = {"steps": self._steps_told, "before": self._steps_before, "scored": self._scored}
        return json.dumps(self._loop.state_dict() | place | {"entropy": self._entropy})

    def _load(self, saved: dict[str, Any]) -> None:
        if saved.get("format") == 1:
            draws = [Draw(number, "", task) for number, task in sorted(saved["in_flight"])]
            family = {"teachers": saved["teachers"], "is_graded": saved["is_graded"]}
            saved |= {"format": STATE_FORMAT, "names": [""], "families": [family], "before": 0}
            saved |= {"scored": draws[: self._size], "pending": draws[self._size :]}
            saved |= {"asked": draws[-1].number + 1, "batches": 0}
        self._loop.load_state_dict(saved)
        self._steps_told, self._steps_before = saved["steps"], saved["before"]
        self._scored, self._entropy = [Draw(*draw) for draw in saved["scored"]], saved["entropy"]
