"""A group: the completions of one prompt, and the mark that says where the prompt came from."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from curriculum_gym.core.parameters import Task
from curriculum_gym.core.parts import Episode

# The column that carries a row's `Draw` through a trainer, back to the reward function.
DRAW = "curriculum_draw"
# Trainers keep rewards in 32-bit floats, which hold about seven digits.
TOLERANCE = 1e-6


class Draw(NamedTuple):
    """What is known of a prompt when it is drawn.

    Attributes:
        number: How many prompts were asked for before it. Negative if it is not for training.
        family: Its family's name, which is empty outside a mix.
        task: The task that it was made for.
        batches: How many batches had been told of.
    """

    number: int
    family: str
    task: Task
    batches: int = 0

    @classmethod
    def read(cls, cell: str) -> "Draw":
        """The draw that a row's `DRAW` column holds."""
        return cls(*json.loads(cell))


class Group(NamedTuple):
    """A prompt's draw, and an episode for each of its completions that was scored."""

    draw: Draw
    episodes: list[Episode]

    @property
    def is_tied(self) -> bool:
        """Whether it gives no gradient."""
        return is_tied([episode.total_reward for episode in self.episodes])


def is_tied(rewards: Sequence[float]) -> bool:
    """Whether the rewards are all the same, so that every advantage is 0.

    >>> is_tied([0.1 + 0.2, 0.3]), is_tied([]), is_tied([0, 1e-9])
    (True, True, False)
    """
    return not rewards or max(rewards) - min(rewards) <= TOLERANCE * max(map(abs, rewards)) / 10


def by_group(episodes: Iterable[Episode]) -> list[list[Episode]]:
    """The episodes of each prompt."""
    groups: dict[int, list[Episode]] = {}
    for episode in episodes:
        groups.setdefault(episode.info[DRAW], []).append(episode)
    return list(groups.values())


def plain_cells(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row's texts and numbers, as Python's own. Images and the like are left out."""
    cells = {name: x.item() if getattr(x, "shape", None) == () else x for name, x in row.items()}
    return {name: cell for name, cell in cells.items() if isinstance(cell, str | int | float)}
