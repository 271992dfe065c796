"""Skills and lessons, stored under the situations that they came from."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import numpy as np

from curriculum_gym.errors import CurriculumError, check_count, check_number
from curriculum_gym.language.chat.encoder import ENCODER
from curriculum_gym.language.skills import prompting, scores
from curriculum_gym.language.skills.index import Index, embed
from curriculum_gym.language.skills.skill import (
    Call,
    Move,
    Skill,
    as_steps,
    called,
    check_calls,
    check_name,
    expand,
    self_contained,
)
from curriculum_gym.language.skills.store import Store, intact_entries

_RETIRED, _SKILL, _LESSON = 0, 1, 2
_NUMBERS = "numbers"
_RANKED = 100  # Results reorder this many of the nearest skills.
_ENOUGH = 10  # With this many entries for the very situation, others would only blur its choice.


class SkillLibrary:
    """Skills and lessons, found again by situation (Voyager, arXiv 2305.16291).

    A situation is an array of numbers or a text. A skill is data, and nothing in it is ever
    executed. Each change is on the disk when its call returns. ``library[name]`` gives a `Skill`,
    and ``len`` and iteration cover every entry, with lessons and retired skills.

    Args:
        path: The file, which is made if it is missing. With none, the library is in memory.
        encoder: The sentence encoder for texts: a folder, or a name on the Hugging Face Hub.
        retire_after: How many failures in a row retire a skill.

    >>> library = SkillLibrary()
    >>> _ = library.add([0, 0], ["left", "grab"], "get key")
    >>> _ = library.add([5, 5], [Call("get key"), "right", "turn"], "unlock")
    >>> [best] = library.retrieve([4, 5], 1)
    >>> best.name, list(library.moves(best.name))
    ('unlock', ['left', 'grab', 'right', 'turn'])
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        encoder: str | PathLike[str] = ENCODER,
        retire_after: int = 5,
    ) -> None:
        self._encoder = fspath(encoder)
        self._retire_after = check_count("retire_after", retire_after)
        self._store = Store(None if path is None else Path(path).expanduser())
        self._version: int | None = None
        self._writes = 0
        self._refresh()

    def add(
        self,
        situation: Any,
        steps: Iterable[Any],
        name: str | None = None,
        about: str = "",
        reward: float = 0.0,
        event: str | None = None,
    ) -> Skill:
        """Store steps that worked in ``situation``. The other arguments are `Skill`'s fields."""
        event = None if event is None else str(event)
        return self._insert(situation, name, Skill("", as_steps(steps), about, "", reward, event))

    def add_lesson(
        self, situation: Any, lesson: str, steps: Iterable[Any] = (), reward: float = 0.0
    ) -> Skill:
        """Store what a failure taught, in words, and the steps that are to blame."""
        entry = Skill("", as_steps(steps), lesson, reward=reward, is_lesson=True, wins=0)
        return self._insert(situation, None, entry)

    def remember(
        self, situation: Any, moves: Iterable[Any], rewards: Sequence[float], success: bool
    ) -> Skill:
        """Store an episode: whole if it succeeded, and as a short lesson if it failed."""
        steps, earned = as_steps(moves), [check_number("A reward", one) for one in rewards]
        if not steps or len(steps) != len(earned):
            raise CurriculumError(
                f"Give one or more moves and a reward for each, not {len(steps)} and {len(earned)}."
            )
        if success:
            return self.add(situation, steps, reward=sum(earned))
        return self.add_lesson(situation, prompting.lesson_from(steps, earned), reward=sum(earned))

    def revise(self, name: str, steps: Iterable[Any]) -> Skill:
        """Give a skill new steps and a clean record. Skills that call it change with it."""
        with self.batch():
            untried = replace(self[name], wins=0, tries=0, losing_streak=0, retired=False)
            skill = replace(untried, steps=as_steps(steps))
            self._check_steps(skill)
            return self._update(skill)

    def record(self, name: str, success: bool) -> Skill:
        """Count a try of a skill. Enough failures in a row retire it, and a win brings it back."""
        with self.batch():
            old = self[name]
            streak = 0 if success else old.losing_streak + 1
            retired = not success and (old.retired or streak >= self._retire_after)
            counted = replace(old, wins=old.wins + bool(success), tries=old.tries + 1)
            return self._update(replace(counted, losing_streak=streak, retired=retired))

    def retire(self, name: str) -> Skill:
        """Keep a skill or a lesson out of lookups. It stays stored."""
        with self.batch():
            return self._update(replace(self[name], retired=True))

    def retrieve(self, situation: Any, count: int = 5) -> list[Skill]:
        """The best skills for ``situation``, by their results and their nearness, best first."""
        count = check_count("count", count)
        skills, distances = self._nearest(situation, max(count, _RANKED), _SKILL)
        merits = scores.merit([s.wins for s in skills], [s.tries for s in skills], distances)
        return [skills[place] for place in np.argsort(-merits, kind="stable")[:count]]

    def lessons(self, situation: Any, count: int = 5) -> list[Skill]:
        """The lessons from the nearest situations, nearest first."""
        return self._nearest(situation, check_count("count", count), _LESSON)[0]

    def best_move(self, situation: Any, neighbours: int = 300) -> Move | None:
        """The move that paid best, of the one-move skills and lessons among the nearest entries.

        Each part of a move is chosen apart. It is None if no neighbour is a single move.
        """
        count = check_count("neighbours", neighbours)
        near, distances = self._nearest(situation, count, _SKILL | _LESSON)
        if (exact := np.count_nonzero(distances == 0)) >= _ENOUGH:
            near = near[:exact]
        single = [one for one in near if len(one.steps) == 1 and type(one.steps[0]) is not Call]
        if not single:
            return None
        moves: list[Any] = [one.steps[0] for one in single]
        rewards = [one.reward for one in single]

        def best(choices: Sequence[Any]) -> Any:
            gains = scores.advantages(choices, rewards)
            return max(gains, key=gains.__getitem__)

        has_parts = {*map(type, moves)} == {tuple} and len({*map(len, moves)}) == 1
        return tuple(map(best, zip(*moves, strict=True))) if has_parts else best(moves)

    def moves(self, skill: str | Iterable[Any]) -> Iterator[Move]:
        """The moves of the skill of this name, or of a list of steps, with every call expanded."""
        steps = self[skill].steps if isinstance(skill, str) else as_steps(skill)
        self._refresh()
        check_calls({"(these steps)": steps}, self._skills)
        return expand(steps, self._skills)

    def distance(self, name: str, situation: Any) -> float:
        """How far ``situation`` is from the one that this entry is stored under."""
        stored = self._rows[self[name].name]
        return float(np.linalg.norm(self._index.vectors[stored] - self._embed(situation)[1]))

    def prompt(self, situation: Any, skills: int = 3, lessons: int = 3) -> str:
        """The best skills and the nearest lessons, a line each, to put in a chat model's prompt."""
        found = self.retrieve(situation, skills) if skills else []
        return prompting.briefing(found, self.lessons(situation, lessons) if lessons else [])

    @contextmanager
    def batch(self) -> Iterator[None]:
        """In a ``with`` block, store all changes at its end, or none. That is much faster."""
        if self._store.is_writing:
            yield
            return
        writes = self._writes
        try:
            with self._store.transaction():
                self._refresh()
                yield
        except BaseException:
            if self._writes != writes:
                self._version = None  # What is in memory was undone in the file.
            raise

    @classmethod
    def salvage(
        cls, path: str | PathLike[str], new_path: str | PathLike[str], **options: Any
    ) -> Self:
        """Copy the intact entries of a damaged file to a new library, which is returned.

        A skill that calls a lost one is left out. ``options`` go to the new library.
        """
        found = {entry[0].name: entry for entry in intact_entries(Path(path).expanduser())}
        if not found:
            raise CurriculumError(f"No entry can be read from {path}. Restore it from a copy.")
        if Path(new_path).expanduser().exists():
            raise CurriculumError(f"{new_path} exists. Give a new path for the rescued library.")
        whole = self_contained({name: entry[0] for name, entry in found.items()})
        library = cls(new_path, **options)
        with library.batch():
            for name in whole:
                library._append(*found[name])
        return library

    def close(self) -> None:
        """Let go of the file. Everything is stored already."""
        self._store.close()

    def __len__(self) -> int:
        self._refresh()
        return len(self._by_row)

    def __iter__(self) -> Iterator[Skill]:
        self._refresh()
        return iter([*self._skills.values()])

    def __contains__(self, name: object) -> bool:
        self._refresh()
        return name in self._skills

    def __getitem__(self, name: str) -> Skill:
        if name not in self:
            raise CurriculumError(
                f"{self._store.label} has no skill named {name!r:.80}. Iterate over it to see all."
            )
        return self._skills[name]

    def _refresh(self) -> None:
        """Read the file, unless it is as this object last knew it."""
        if (version := self._store.version()) == self._version:
            return
        entries = self._store.read()
        skills = {skill.name: skill for skill, _, _ in entries}
        forms = {(embedding, len(vector)) for _, embedding, vector in entries}
        if len(forms) > 1 or len(skills) < len(entries):
            raise self._store.damage("its entries do not belong together")
        try:
            check_calls({name: one.steps for name, one in skills.items()}, skills)
        except CurriculumError as error:
            raise self._store.damage(error) from None
        self._skills, self._by_row, self._index = skills, [*skills.values()], Index()
        self._rows = {name: row for row, name in enumerate(skills)}
        self._form = next(iter(forms), None)
        if entries:
            self._index.extend(np.array([one[2] for one in entries]), [*map(_kind, self._by_row)])
        self._version = version

    def _embed(self, situation: Any) -> tuple[str, np.ndarray]:
        """What embeds this situation, and its vector, if they match those already stored."""
        # The last part of the name, so that a downloaded copy of a model counts as that model.
        kind = f"text by {Path(self._encoder).name}" if isinstance(situation, str) else _NUMBERS
        if self._form and kind != self._form[0]:
            raise CurriculumError(
                f"{self._store.label} embeds situations as {self._form[0]}, and this one is "
                f"{kind}. Give it the same kind and encoder, or start another library."
            )
        vector = embed(situation, self._encoder)
        if self._form and len(vector) != self._form[1]:
            raise CurriculumError(
                f"{self._store.label} has situations of {self._form[1]} numbers, and this one has "
                f"{len(vector)}. Give it the same kind, or start another library."
            )
        return kind, vector

    def _nearest(self, situation: Any, count: int, kinds: int) -> tuple[list[Skill], np.ndarray]:
        if not len(self):
            raise CurriculumError(
                f"{self._store.label} is empty. Check its path, or fill it with add() or solve()."
            )
        rows, distances = self._index.nearest(self._embed(situation)[1], count, kinds)
        return [self._by_row[row] for row in rows.tolist()], distances

    def _insert(self, situation: Any, name: str | None, skill: Skill) -> Skill:
        if not isinstance(skill.about, str):
            raise CurriculumError(f"A description or a lesson is a text, not {skill.about!r:.60}.")
        reward = check_number("reward", skill.reward)
        with self.batch():
            if name is None:
                stem = "lesson" if skill.is_lesson else "skill"
                names = (f"{stem}-{number}" for number in itertools.count(len(self._by_row)))
                name = next(one for one in names if one not in self._skills)
            elif check_name(name) in self._skills:
                raise CurriculumError(f"{name!r} is taken. Choose another name, or use revise().")
            text = situation if isinstance(situation, str) else ""
            skill = replace(skill, name=name, situation=text, reward=reward)
            self._check_steps(skill)
            self._append(skill, *self._embed(situation))
        return skill

    def _check_steps(self, skill: Skill) -> None:
        if not skill.steps and not skill.is_lesson:
            raise CurriculumError("A skill needs at least one step. Give it a move or a call.")
        if called(skill.steps):
            check_calls({skill.name: skill.steps}, self._skills)

    def _append(self, skill: Skill, embedding: str, vector: np.ndarray) -> None:
        self._writes += 1
        self._store.write(len(self._by_row), skill, embedding, vector)
        self._skills[skill.name], self._rows[skill.name] = skill, len(self._by_row)
        self._by_row.append(skill)
        self._index.extend(vector[None], [_kind(skill)])
        self._form = embedding, len(vector)

    def _update(self, skill: Skill) -> Skill:
        assert self._form
        row = self._rows[skill.name]
        self._writes += 1
        self._store.write(row, skill, self._form[0], self._index.vectors[row])
        self._skills[skill.name] = self._by_row[row] = skill
        self._index.kinds[row] = _kind(skill)
        return skill


def _kind(skill: Skill) -> int:
    return _RETIRED if skill.retired else _LESSON if skill.is_lesson else _SKILL
