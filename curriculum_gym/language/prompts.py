"""`PromptCurriculum`: let any teacher choose a language model's prompts."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from curriculum_gym.core.parameters import Parameter
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError, check_count
from curriculum_gym.language.extra import require
from curriculum_gym.language.family import Family, Run
from curriculum_gym.language.groups import DRAW, Draw
from curriculum_gym.language.loop import Infos, PromptLoop
from curriculum_gym.language.reasoning import ReasoningTask
from curriculum_gym.language.rewards import Reward, Scores, tap, text_of
from curriculum_gym.language.shares import FamilyShares
from curriculum_gym.language.sources import Make, choose_source
from curriculum_gym.teachers.specs import Curricula, as_curricula

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset

    from curriculum_gym.language.trl_bridge import PromptCallback

_MOST_PROMPTS = 1_000_000


class PromptCurriculum:
    """Connects a teacher to a trainer of language models.

    TRL's trainers take `dataset`, `watch` and `callback`. Any other loop calls `ask` and `tell`.
    The teacher hears of each completion as an episode, and its timesteps are the trainer's steps.
    Give ``parameters`` and ``make``, or else ``data``.

    Args:
        teacher: Any teacher, a list of teachers of different parameters, or either as plain data.
        parameters: The numbers that make up a task.
        make: Makes a row like ``{"prompt": ..., "answer": ...}`` from a task and a NumPy
            generator, which must be its only source of chance.
        data: A ``Dataset``, or a list of rows. Without ``difficulty``, each row is a task, and
            the parameter ``seed`` is its number, as `PromptSelector` and `LevelReplay` expect.
        difficulty: A column of numbers in ``data``. It becomes the parameter, and a task's prompts
            are the rows with the nearest value.
        solved_at: The reward from which a completion is a success. By default it is 1, for a
            single reward that goes no higher.
        horizon: The steps that a loop of your own will take. TRL gives its ``max_steps``.
        seed: Seeds a loop of your own. TRL gives its seed.

    >>> from curriculum_gym.language import PromptSelector
    >>> prompts = PromptCurriculum(PromptSelector(), data=[{"prompt": "1"}, {"prompt": "2"}])
    >>> prompts.tell(prompts.ask(2), [[0, 1], [1, 1]])["curriculum/tied_groups"]
    0.5
    """

    def __init__(
        self,
        teacher: Curricula,
        *,
        parameters: Sequence[Parameter] = (),
        make: Make | None = None,
        data: Any = None,
        difficulty: str | None = None,
        solved_at: float | None = None,
        horizon: int | None = None,
        seed: int = 0,
    ) -> None:
        source = choose_source(parameters, make, data, difficulty)
        self._set_up(
            PromptLoop({"": Family(as_curricula(teacher), source, solved_at)}), horizon, seed
        )

    @classmethod
    def mix(
        cls,
        families: Mapping[str, "PromptCurriculum"],
        teacher: Curricula | None = None,
        *,
        floor: float = 0.25,
        horizon: int | None = None,
        seed: int = 0,
    ) -> "PromptCurriculum":
        """Mix families of prompts. Each one's teacher hears only of its own rows.

        A row gains the column ``family``, and has None in the columns of other families.

        Args:
            families: A curriculum for each name.
            teacher: A teacher of the parameter ``family``, whose choices are the names. By
                default, the shares move toward the families whose groups give most gradient.
            floor: For that default, the part of the prompts that is spread evenly.
            horizon: As for the class.
            seed: As for the class.
        """
        if not isinstance(families, Mapping) or not families:
            raise CurriculumError("Give mix a dict, like {'sum': sums, 'spell': spelling}.")
        for name, one in families.items():
            if not (isinstance(name, str) and name and isinstance(one, cls) and one._is_single):
                raise CurriculumError(
                    f"A family is a name with a PromptCurriculum that is no mix itself, and "
                    f"{name!r} with a {type(one).__name__} is not."
                )
        teachers = [id(teacher) for one in families.values() for teacher in one.teachers]
        if len(set(teachers)) < len(teachers):
            raise CurriculumError("Two families share a teacher. Build one for each.")
        parts = {name: one._loop.families[""] for name, one in families.items()}
        if chats := [name for name, one in parts.items() if one.is_chat]:
            for name in parts.keys() - chats:
                raise CurriculumError(
                    f"The prompts of {chats[0]!r} are conversations and those of {name!r} are "
                    "texts, and a batch must be of one kind. Make them alike."
                )
        sharers = [FamilyShares(floor)] if teacher is None else as_curricula(teacher)
        return cls.__new__(cls)._set_up(PromptLoop(parts, sharers), horizon, seed)

    @classmethod
    def from_reasoning_gym(
        cls,
        name: str,
        teacher: Curricula | None = None,
        *,
        chat: bool = True,
        solved_at: float | None = None,
        horizon: int | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> "PromptCurriculum":
        """A Reasoning Gym task, with its scorer as `reward`. It needs the ``reasoning`` extra.

        Each difficulty attribute is one of the `parameters`, and a task holds its level's index.

        Args:
            name: The task's name, like ``"chain_sum"``.
            teacher: By default all attributes climb together, behind a success rate of 70%.
            chat: Whether a prompt is a conversation, or else a text.
            solved_at: As for the class. By default, partial credit is no success.
            horizon: As for the class.
            seed: As for the class.
            **settings: Other fields of the task's config.
        """
        source = ReasoningTask(name, chat, settings)
        teachers = as_curricula(source.default_teacher() if teacher is None else teacher)
        loop = PromptLoop({"": Family(teachers, source, solved_at)})
        return cls.__new__(cls)._set_up(loop, horizon, seed)

    @property
    def teachers(self) -> list[Teacher]:
        """The teachers, which training changes in place. A mix's last is that of its shares."""
        return self._loop.teachers

    @property
    def parameters(self) -> list[Parameter]:
        """What the teachers may move, family after family."""
        return [one for family in self._loop.families.values() for one in family.source.parameters]

    def ask(self, count: int) -> list[dict[str, Any]]:
        """The rows of the next ``count`` prompts. Several batches may be out at once."""
        count = check_count("count", count, most=_MOST_PROMPTS)
        self._widen(count, 1)
        return self._loop.ask(count)

    def tell(
        self,
        batch: Sequence[Mapping[str, Any]],
        rewards: Any,
        *,
        infos: Infos | None = None,
        entropy: float | None = None,
        steps: int = 1,
    ) -> dict[str, float]:
        """Teach from rows that `ask` gave, and return the logs. If refused, nothing changes.

        Args:
            batch: The rows, in any order. Each must still have its ``curriculum_draw``.
            rewards: ``[prompts, completions]``, as lists, an array or a tensor. None and NaN
                are left out.
            infos: A dict for each reward, which joins the row's columns in the episode's
                ``info``. It may hold ``is_success``, or the ``completion`` for a format gate.
            entropy: The policy's, for a teacher that needs it.
            steps: The training steps since the last call.
        """
        if not len(batch) or not all(isinstance(row, Mapping) and DRAW in row for row in batch):
            raise CurriculumError(f"Give tell the list of rows from ask, with their {DRAW!r}.")
        table = _as_table(rewards, len(batch))
        infos = [[{}] * len(group) for group in table] if infos is None else infos
        if [*map(len, infos)] != [*map(len, table)]:
            raise CurriculumError("infos must hold a dict for each reward, in the same shape.")
        groups = self._loop.judge(batch, table, infos)
        self._widen(len(batch), max(map(len, table)))
        return self._loop.tell(groups, check_count("steps", steps, low=0), entropy)

    def reward(self, completions: Sequence[Any], **columns: Any) -> Scores:
        """Reasoning Gym's reward, in TRL's form. It is None for rows of any other family."""
        families = self._loop.families
        if not any(family.source.score for family in families.values()) or DRAW not in columns:
            raise CurriculumError(
                "prompts.reward scores the rows of from_reasoning_gym, given as columns: "
                f"reward(completions, entry=[...], {DRAW}=[...]). Other rows need your own."
            )
        scores: Scores = []
        for text, entry, cell in zip(completions, columns["entry"], columns[DRAW], strict=True):
            draw = Draw.read(cell)
            score = families[draw.family].source.score
            scores.append(score(text_of(text), {"entry": entry}, draw.task) if score else None)
        return scores

    def eval_dataset(self, count: int) -> "Dataset":
        """So many fixed prompts for a trainer's ``eval_dataset``, as many from each family.

        With ``make`` they are at the teacher's targets. With ``data`` they are random rows, which
        are then kept from training, so call this before training.
        """
        require("eval_dataset", "datasets")
        from datasets import Dataset

        count = check_count("count", count, low=len(self._loop.families), most=_MOST_PROMPTS)
        rows = self._loop.evaluation_rows(count)
        try:
            return Dataset.from_list(rows)
        except (TypeError, ValueError) as error:
            raise CurriculumError(
                f"The rows do not fit one Dataset ({error}). Give each column one type, in every "
                "row and family."
            ) from None

    def state_dict(self) -> dict[str, Any]:
        """All that a loop of your own needs to resume, as versioned, plain JSON data."""
        self._widen(1, 1)
        return self._loop.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. The rows that were out can still be told of."""
        self._widen(*state.get("width", (1, 1)))
        self._loop.load_state_dict(state)

    @functools.cached_property
    def dataset(self) -> "IterableDataset":
        """A TRL trainer's ``train_dataset``: an endless stream of the prompts that are due."""
        return self.callback.dataset()

    @functools.cached_property
    def callback(self) -> "PromptCallback":
        """One of a TRL trainer's ``callbacks``. It checks the settings, and keeps checkpoints."""
        require("PromptCurriculum under TRL", "trl", "transformers", "accelerate", "datasets")
        from curriculum_gym.language.trl_bridge import PromptCallback

        return PromptCallback(self._loop)

    @overload
    def watch(self, reward: Reward) -> Reward: ...

    @overload
    def watch(self, reward: Sequence[Reward]) -> list[Reward]: ...

    def watch(self, reward: Reward | Sequence[Reward]) -> Reward | list[Reward]:
        """Wrap the TRL reward function that the teacher should hear. The rewards stay as they are.

        Given a list of all the trainer's functions, the teacher hears their sum under the
        trainer's ``reward_weights``.
        """
        functions: list[Any] = list(reward) if isinstance(reward, list | tuple) else [reward]
        heard: dict[int, tuple[Any, Scores]] = {}

        def listen(index: int, scores: Scores, batch: Mapping[str, Any]) -> Scores:
            # An interrupted batch may have left scores behind, so each is kept with its batch.
            heard[index] = batch["completions"], scores
            if sum(of is batch["completions"] for of, _ in heard.values()) == len(functions):
                named = [(one.__name__, heard.pop(i)[1]) for i, one in enumerate(watched)]
                self.callback.hear(batch, named)
            return scores

        watched = [tap(one, functools.partial(listen, i)) for i, one in enumerate(functions)]
        return watched if isinstance(reward, list | tuple) else watched[0]

    @property
    def _is_single(self) -> bool:
        return "" in self._loop.families

    def _set_up(self, loop: PromptLoop, horizon: int | None, seed: int) -> "PromptCurriculum":
        self._loop = loop
        horizon = None if horizon is None else check_count("horizon", horizon)
        self._own_run = Run(horizon, check_count("seed", seed, low=0))
        return self

    def _widen(self, prompts: int, group_size: int) -> None:
        """Prepare the teachers for the widest batch so far, which a loop never declares."""
        run = self._loop.run or self._own_run
        wider = Run(*run[:2], max(prompts, run.prompts), max(group_size, run.group_size))
        if wider != self._loop.run:
            self._loop.start(wider)


def _as_table(rewards: Any, rows: int) -> list[Scores]:
    try:
        groups = rewards.tolist() if hasattr(rewards, "tolist") else rewards
        table = [[None if reward is None else float(reward) for reward in one] for one in groups]
    except (TypeError, ValueError):
        table = []
    if len(table) != rows:
        raise CurriculumError(
            f"rewards must be numbers in the shape [prompts, completions], with {rows} prompts. "
            f"Of a flat array, give rewards.reshape({rows}, -1)."
        )
    return table
