"""A task of Reasoning Gym (arXiv 2505.24760) as a source of prompts, with its scorer."""

import dataclasses
import functools
import json
import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from curriculum_gym.core.curriculum import Curriculum
from curriculum_gym.core.gates import SuccessGate
from curriculum_gym.core.paces import Stages
from curriculum_gym.core.parameters import Task, declare, format_task
from curriculum_gym.core.paths import Line
from curriculum_gym.core.plain import from_plain, to_plain
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.language.sources import Row, Source

INSTRUCTION = "\n\nPut your final answer between <answer> and </answer>."
_SIZE, _TRIES = 2**31, 10
_ANSWER = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL)


class ReasoningTask(Source):
    """Each difficulty attribute is a parameter, whose choices are the attribute's levels."""

    def __init__(self, name: str, chat: bool, settings: Mapping[str, Any]) -> None:
        if find_spec("reasoning_gym") is None:
            raise CurriculumError(
                "from_reasoning_gym needs reasoning_gym. Install the extra: "
                "pip install 'curriculum-gym[reasoning]'."
            )
        from reasoning_gym import factory

        if name not in factory.CURRICULA:
            raise unknown("Reasoning Gym task with difficulty attributes:", name, factory.CURRICULA)
        self.identity, self._chat, self._settings = name, chat, dict(settings)
        self._levels = factory.create_curriculum(name)
        self._kind, config = factory.DATASETS[name]
        moved = {
            getattr(attribute, key, None)
            for attribute in self._levels.attributes.values()
            for key in ("field_name", "lower_field_name", "upper_field_name")
        }
        free = {field.name for field in dataclasses.fields(config)} - moved - {"seed"}
        for key in settings.keys() - free:
            raise unknown(f"setting of {name} that no parameter moves:", key, sorted(free))
        self.parameters = [
            declare(key, {"choices": self._valid_levels(key)}) for key in self._levels.attributes
        ]
        self._dataset = functools.lru_cache(64)(self._build)

    def default_teacher(self) -> Curriculum:
        """All attributes climb together, a level at a time, behind a success rate of 70%."""
        line = Line(**{one.name: (one.low, one.high) for one in self.parameters})
        stages = max(2, *(len(one.choices) for one in self.parameters))
        return Curriculum(line, Stages(stages), [SuccessGate(0.7, retreat=0.05)])

    def make(self, task: Task, rng: np.random.Generator) -> Row:
        entry = self._entry(task, rng)
        text = entry["question"] + INSTRUCTION
        return {
            "prompt": [{"role": "user", "content": text}] if self._chat else text,
            "answer": entry["answer"],
            # As text, since the fields differ from task to task, and a dataset's column may not.
            "entry": json.dumps(to_plain(entry)),
        }

    def score(self, text: str, row: Row, task: Task) -> float:
        """Reasoning Gym's score of the last tagged answer, or of the whole text if it has none."""
        answer = (_ANSWER.findall(text) or [text])[-1].strip()
        dataset, entry = (
            self._dataset(*task.items(), mode="upper_bound"),
            from_plain(json.loads(row["entry"])),
        )
        try:
            return float(dataset.score_answer(answer, entry))
        except Exception:  # Several scorers raise on an answer that they cannot parse.
            return 0.0

    def _entry(self, task: Task, rng: np.random.Generator) -> dict[str, Any]:
        # A few generators fail on a narrow range. They get one that includes the lower levels.
        for mode in ["upper_bound"] * _TRIES + ["inclusive"] * _TRIES:
            try:
                dataset = self._dataset(*task.items(), mode=mode)
                return dataset[int(rng.integers(dataset.size))]
            except Exception as error:
                cause = error
        raise CurriculumError(
            f"Reasoning Gym cannot make {self.identity} at {format_task(task, self.parameters)}: "
            f"{cause}. Give a teacher that stays away from these levels."
        )

    def _valid_levels(self, key: str) -> list[Any]:
        """An attribute's levels, up to the first that the task's own config refuses."""
        levels = list(self._levels.attributes[key].levels)
        for count in range(len(levels)):
            try:
                getattr(self._config({key: count}, "upper_bound"), "validate", bool)()
            except (AssertionError, ValueError, TypeError) as error:
                if count:
                    return levels[:count]
                raise CurriculumError(
                    f"Reasoning Gym refuses the first level of {self.identity}: {error}. Change "
                    "the settings, or choose another task."
                ) from None
        return levels

    def _config(self, task: Mapping[str, float], mode: str) -> Any:
        from reasoning_gym.coaching import base_curriculum as base

        for name in self._levels.attributes:
            self._levels.set_attr_level(name, int(task.get(name, 0)))
        context = base.DefaultCurriculumContext(base.RangeAttributeMode(mode))
        fixed = {"size": _SIZE, **self._settings, "seed": 0}
        return self._levels.generate_configuration(fixed, context)

    def _build(self, *task: tuple[str, float], mode: str) -> Any:
        return self._kind(self._config(dict(task), mode))
