"""What TRL's ways call for: settings to refuse, and objects that survive its copying."""

from collections.abc import Callable, Iterator
from typing import Any

from curriculum_gym.errors import CurriculumError


def check_settings(args: Any, needs_entropy: bool) -> None:
    """Refuse a ``GRPOConfig`` under which the teacher would not steer, with no sign of it."""
    if not hasattr(args, "steps_per_generation"):
        raise CurriculumError(
            "PromptCurriculum steers TRL's GRPOTrainer and RLOOTrainer, and this trainer has a "
            f"{type(args).__name__}. For any other, use prompts.ask and prompts.tell."
        )
    config = type(args).__name__
    if args.shuffle_dataset:
        raise CurriculumError(
            "With shuffle_dataset=True, TRL's default, the trainer reads 1,000 prompts ahead, and "
            f"the teacher's choices would come that late. Set {config}(shuffle_dataset=False). "
            "The prompts are drawn at random anyway."
        )
    if args.dataloader_num_workers:
        raise CurriculumError(
            "A dataloader worker would have a copy of the teacher that never learns. Set "
            f"{config}(dataloader_num_workers=0)."
        )
    if args.remove_unused_columns:
        raise CurriculumError(
            "remove_unused_columns=True would drop the column that tells the teacher each "
            f"prompt's task. Set {config}(remove_unused_columns=False)."
        )
    logs_in_time = args.logging_strategy == "steps" and args.logging_steps < args.max_steps
    if needs_entropy and not logs_in_time:
        raise CurriculumError(
            "The teacher needs the policy's entropy, which the trainer gives only when it logs, "
            f"and it would not log before the end. Set {config}(logging_strategy='steps', "
            "logging_steps=1)."
        )


class Live:
    """A generator function that stays tied to its owner.

    `datasets` deep-copies a generator, which would cut it off from the teacher, and pickles it for
    a fingerprint, which would take in the user's whole dataset and whatever ``make`` refers to.
    """

    def __init__(self, rows: Callable[[], Iterator[dict[str, Any]]] | None = None) -> None:
        self._rows = rows

    def __call__(self) -> Iterator[dict[str, Any]]:
        if self._rows is None:
            raise CurriculumError(
                "prompts.dataset was pickled, and a copy cannot hear from the teacher. Build the "
                "PromptCurriculum in the process that trains."
            )
        return self._rows()

    def __deepcopy__(self, memo: object) -> "Live":
        return self

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Live, ()


class LiveText:
    """A text that is built only when it is copied, as a trainer's state is when it is saved."""

    def __init__(self, build: Callable[[], str]) -> None:
        self._build = build

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (self._build(),)
