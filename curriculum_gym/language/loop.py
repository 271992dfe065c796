"""Ask for prompts and tell of their rewards: the loop under every trainer of language models."""

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import declare
from curriculum_gym.core.parts import Episode
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError, check_format, check_number
from curriculum_gym.language.family import Family, Run, Teachers
from curriculum_gym.language.groups import DRAW, Draw, Group, plain_cells
from curriculum_gym.language.shares import FAMILY

STATE_FORMAT = 2
# The key of an info that gives a completion's length.
TOKENS = "completion_tokens"
# What a generator's seed is for, so that no two purposes share random numbers.
_ROW, _TASKS, _PREVIEW, _EVALUATION = range(4)
Infos = Sequence[Sequence[Mapping[str, Any]]]


class PromptLoop:
    """Hands out families' rows, and passes on to each family what became of its own.

    Args:
        families: By name. A lone family's name is empty.
        sharers: For a mix, the teacher of the parameter ``family``.

    Attributes:
        run: What the teachers are prepared for, once they are.
        pending: The draws that were handed out and not told of, by number.
        batches: How many batches it has been told of.
    """

    def __init__(self, families: Mapping[str, Family], sharers: Sequence[Teacher] = ()) -> None:
        self.families = dict(families)
        self.run: Run | None = None
        self.pending: dict[int, Draw] = {}
        self.batches = self._asked = 0
        self._choice = declare(FAMILY, {"choices": list(families), "ordered": False})
        self._shares = Teachers(sharers) if sharers else None
        self._columns = dict.fromkeys(name for one in families.values() for name in one.columns)
        if self._shares:
            self._shares.start([self._choice])

    @property
    def teachers(self) -> list[Teacher]:
        """Every family's teachers in turn, and then the teacher of their shares."""
        own = [teacher for one in self.families.values() for teacher in one.teachers.teachers]
        return own + (self._shares.teachers if self._shares else [])

    def start(self, run: Run) -> None:
        """Prepare for a run. Teachers that have heard anything keep their place."""
        for family in self.families.values():
            family.start(run)
        if self._shares:
            self._shares.start([self._choice], run)
        self.run = run

    def ask(self, count: int) -> list[dict[str, Any]]:
        """The next rows to train on."""
        draws = self._draw(range(self._asked, self._asked + count), self._rng(_TASKS, self._asked))
        rows = list(map(self.row, draws))
        self.pending |= {draw.number: draw for draw in draws}
        self._asked += count
        return rows

    def row(self, draw: Draw) -> dict[str, Any]:
        """The row of a draw. It is the same every time."""
        rng = self._rng(_ROW if draw.number >= 0 else _PREVIEW, abs(draw.number))
        return self._marked(self.families[draw.family].make(draw.task, rng), draw)

    def preview(self, first: int, count: int) -> list[dict[str, Any]]:
        """Rows like those that `ask` would give, which cannot be told of. It changes nothing."""
        numbers = range(-1 - first, -1 - first - count, -1)
        return list(map(self.row, self._draw(numbers, self._rng(_PREVIEW, first, count))))

    def evaluation_rows(self, count: int) -> list[dict[str, Any]]:
        """Fixed rows that are not for training, as many from each family."""
        rows: list[dict[str, Any]] = []
        for index, (name, family) in enumerate(self.families.items()):
            share = len(range(index, count, len(self.families)))
            rng = np.random.default_rng([0, _EVALUATION, index])
            for task, row in family.for_evaluation(share, rng) if share else ():
                rows.append(self._marked(row, Draw(-1 - len(rows), name, task)))
        return rows

    def judge(
        self, rows: Sequence[Mapping[str, Any]], rewards: Sequence[Any], infos: Infos
    ) -> list[Group]:
        """Turn each row's rewards and infos, ``[prompts][completions]``, into episodes."""
        groups = []
        for row, scores, extras in zip(rows, rewards, infos, strict=True):
            draw = Draw.read(row[DRAW])
            if draw.family not in self.families:
                raise CurriculumError("These rows are of another curriculum. Use this one's own.")
            family, episodes = self.families[draw.family], []
            cells = plain_cells(row) | {DRAW: draw.number}
            for reward, extra in zip(scores, extras, strict=True):
                info = cells | dict(extra)
                if reward is None or math.isnan(reward) or info.get("unscored"):
                    continue
                if math.isinf(reward):
                    raise CurriculumError(
                        f"A completion of {row.get('prompt')!r} got a reward of {reward}. Give a "
                        "finite number, or None to skip it."
                    )
                success, length = family.success(reward, extra), extra.get(TOKENS, 1)
                episodes.append(Episode(draw.task, reward, success, length=length, info=info))
            groups.append(Group(draw, episodes))
        return groups

    def tell(self, groups: Sequence[Group], steps: int, entropy: float | None) -> dict[str, float]:
        """Teach from the groups of rows that were asked for, and give the logs."""
        numbers = {group.draw.number for group in groups}
        if len(numbers) < len(groups) or not numbers <= self.pending.keys():
            raise CurriculumError(
                "A row comes twice, was told of before, or did not come from this ask. Tell of "
                "each row once, with the rewards of all its completions in one list."
            )
        if entropy is not None:
            entropy = check_number("entropy", entropy)
        heard: dict[str, list[Episode]] = {name: [] for name in self.families}
        for group in groups:
            heard[group.draw.family] += group.episodes
        for name, family in self.families.items():
            family.check(heard[name])
        for name, family in self.families.items():
            family.hear(heard[name], steps, entropy)
        if self._shares:
            shared = [
                dataclasses.replace(one, task={FAMILY: self._choice.check(draw.family)})
                for draw, episodes in groups
                for one in episodes
            ]
            self._shares.hear(shared, steps, entropy)
        self.pending = {n: draw for n, draw in self.pending.items() if n not in numbers}
        self.batches += 1
        return self._logs(groups)

    def state_dict(self) -> dict[str, Any]:
        """All that has changed, as versioned, plain JSON data."""
        return {
            "format": STATE_FORMAT,
            "names": list(self.families),
            "families": [family.state_dict() for family in self.families.values()],
            "shares": self._shares.driver.states() if self._shares else [],
            "width": [self.run.prompts, self.run.group_size] if self.run else [1, 1],
            "asked": self._asked,
            "batches": self.batches,
            "pending": json.loads(json.dumps(list(self.pending.values()))),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. Call `start` first."""
        check_format("The saved PromptCurriculum", state.get("format"), STATE_FORMAT)
        if state["names"] != list(self.families):
            raise CurriculumError(
                f"The saved curriculum had the families {state['names']}, and this one "
                f"has {list(self.families)}. Use the same, or start a new run from the saved model."
            )
        pairs = list(zip(self.families.values(), state["families"], strict=True))
        for family, saved in pairs:
            family.check_state(saved)
        for family, saved in pairs:
            family.load_state_dict(saved)
        if self._shares:
            self._shares.load_states(state["shares"])
        self._asked, self.batches = state["asked"], state["batches"]
        self.pending = {draw[0]: Draw(*draw) for draw in state["pending"]}

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.run.seed if self.run else 0, *purpose])

    def _draw(self, numbers: range, rng: np.random.Generator) -> list[Draw]:
        names = [""] * len(numbers)
        if self._shares:
            chosen = self._shares.driver.draw(len(numbers), rng)
            names = [str(self._choice.choices[int(task[FAMILY])]) for task in chosen]
        tasks = {}
        for name, count in Counter(names).items():
            pending = [draw.task for draw in self.pending.values() if draw.family == name]
            tasks[name] = iter(self.families[name].draw(count, rng, pending))
        places = zip(numbers, names, strict=True)
        return [Draw(number, name, next(tasks[name]), self.batches) for number, name in places]

    def _marked(self, row: Mapping[str, Any], draw: Draw) -> dict[str, Any]:
        # A trainer wants the same columns in every row.
        shared = {**self._columns, FAMILY: draw.family} if draw.family else {}
        return {**shared, **row, DRAW: json.dumps(draw)}

    def _logs(self, groups: Sequence[Group]) -> dict[str, float]:
        logs: dict[str, Any] = {"curriculum/tied_groups": np.mean([x.is_tied for x in groups])}
        for name, family in self.families.items():
            own = [group for group in groups if group.draw.family == name]
            values: dict[str, Any] = {"share": len(own) / len(groups)} if name else {}
            if own:
                values["tied_groups"] = np.mean([group.is_tied for group in own])
                for key in () if family.is_by_row else own[0].draw.task:
                    values[f"drawn_{key}"] = np.mean([group.draw.task[key] for group in own])
            named = family.logs() | {f"curriculum/{key}": value for key, value in values.items()}
            logs |= {key.replace("/", f"/{name}/", bool(name)): x for key, x in named.items()}
        return {key: float(value) for key, value in logs.items()}
