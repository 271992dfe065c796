"""`AdversarialCritic`: the reward function that TRL calls."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from curriculum_gym.errors import (
    CurriculumError,
    check_count,
    check_number,
    check_positive,
    located,
)
from curriculum_gym.language.critic import verdicts
from curriculum_gym.language.critic.game import Game
from curriculum_gym.language.critic.pairs import Pair, Replay, check_column, expert_text
from curriculum_gym.language.downloads import model_folder
from curriculum_gym.language.extra import require
from curriculum_gym.language.groups import DRAW
from curriculum_gym.language.rewards import gather, text_of

if TYPE_CHECKING:
    from transformers import TrainerCallback

# Pairs, and the critic's margin on each.
Judged = tuple[list[Pair], np.ndarray]


class AdversarialCritic:
    """A reward function for TRL's ``GRPOTrainer`` that is learnt from expert answers.

    A critic learns, beside the policy, to tell the policy's answer to a prompt from the expert's.
    The reward is its belief that the policy's is the expert's: from 0 to 1, and ½ for equal
    answers. The game is RARO's (arXiv:2511.21667). Give the trainer `callback` too.

    Under a `PromptCurriculum` it first warms up: until it has won most of the unequal pairs in one
    batch, an answer that equals the expert's earns ½, and any other earns 0.

    Args:
        model: The causal language model that the critic starts from, as a folder or a name on the
            Hub. It is usually the one that the policy starts from.
        answer: The dataset's column of expert answers.
        extract: Takes the answer out of a completion's text, so that the critic does not see the
            reasoning. A completion for which it gives None earns 0.
        learning_rate: The critic's. By default, the trainer's.
        pairs: The fresh pairs in the critic's one step for each batch. As many again are replayed.
        replay: The most earlier pairs that are kept.
        tie: A reward from this to ``1 − tie`` is a tie, and a higher one is the policy's win.
        patience: The batches in a row that the critic must win outright before it warns.

    Attributes:
        tie: As given. With ``PromptCurriculum(solved_at=critic.tie)``, wins and ties are successes.
        callback: One of the trainer's ``callbacks``. It keeps the critic in the checkpoints.
    """

    def __init__(
        self,
        model: str | PathLike[str],
        *,
        answer: str = "answer",
        extract: Callable[[str], str | None] | None = None,
        learning_rate: float | None = None,
        pairs: int = 16,
        replay: int = 10_000,
        tie: float = 0.45,
        patience: int = 20,
    ) -> None:
        require("AdversarialCritic", "trl", "transformers", "accelerate")
        if not isinstance(model, str | PathLike):
            raise CurriculumError(
                f"The critic loads a model of its own, so give a folder or a name, not a "
                f"{type(model).__name__}. Write the model and its tokenizer with save_pretrained."
            )
        if not isinstance(answer, str) or answer in ("prompt", "completion"):
            raise CurriculumError(
                f"answer names the column of expert answers, and cannot be {answer!r}. TRL keeps "
                "'prompt' and 'completion' for itself: use dataset.rename_column(old, 'answer')."
            )
        if extract is not None and not callable(extract):
            raise CurriculumError(
                f"extract must be a function like lambda text: text.split('####')[-1], not "
                f"{extract!r}."
            )
        self._column, self._extract = answer, extract
        self._rate = learning_rate
        if learning_rate is not None:
            self._rate = check_positive("learning_rate", learning_rate)
        self.tie = check_number("tie", check_positive("tie", tie), 0, 0.5)
        kept = Replay(check_count("replay", replay, low=0))
        counts = check_count("pairs", pairs), check_count("patience", patience)

        from curriculum_gym.language.critic.hooks import CriticCallback
        from curriculum_gym.language.critic.network import Network

        self._game = Game(Network(model_folder(model)), kept, *counts)
        self.callback: TrainerCallback = CriticCallback(self._game, answer, self.check)

    def __call__(
        self, prompts: Sequence[Any], completions: Sequence[Any], **batch: Any
    ) -> list[float]:
        """The reward of each completion. In training, the critic then learns from the batch.

        Args:
            prompts: Texts or conversations.
            completions: The policy's answers.
            batch: The column of expert answers, and whatever else TRL passes.
        """
        is_training = self.callback.is_training(batch)
        if "trainer_state" not in batch:
            return verdicts.rewards(self._judge(prompts, completions, batch)[1]).tolist()
        (own_pairs, own), shares = self._judge_together(prompts, completions, batch)
        pairs = [pair for share in shares for pair in share[0]]
        margins = np.concatenate([share[1] for share in shares])
        is_contest = np.array([pair.is_contest for pair in pairs])
        for name, value in verdicts.summary(margins, is_contest, self.tie).items():
            batch["log_metric"](f"critic/{name}", value)
        earned = verdicts.rewards(own)
        if DRAW in batch:
            batch["log_metric"]("critic/warming_up", float(not self._game.is_proven))
            if not self._game.is_proven:
                # A new critic ties every pair, which a teacher would take for success.
                earned = np.array([0.5 * (pair.policy == pair.expert) for pair in own_pairs])
        if is_training:
            args = self.callback.args
            self._game.learn(pairs, self._rate or args.learning_rate, args.seed)
            self._game.note(verdicts.rewards(margins), is_contest, self.tie)
        return earned.tolist()

    def check(self, data: Any) -> None:
        """Refuse a ``Dataset``, or a list of rows, in which a prompt has no expert answer.

        The trainer's own dataset is checked as training starts. A stream of prompts, such as a
        `PromptCurriculum` makes, is only checked as it comes, so call this on its ``data``.
        """
        if not hasattr(data, "__len__"):
            return
        if hasattr(data, "select_columns"):
            # Reading whole rows would decode every column.
            check_column(self._column, data.column_names)
            data = data.select_columns(["prompt", self._column])
        for number, row in enumerate(data):
            with located(f"Row {number}"):
                expert_text(row.get(self._column), row.get("prompt"), self._column)

    def _judge(
        self, prompts: Sequence[Any], completions: Sequence[Any], batch: Mapping[str, Any]
    ) -> Judged:
        check_column(self._column, (name for name in batch if isinstance(batch[name], list)))
        cells = batch[self._column]
        if not len(prompts) == len(completions) == len(cells) > 0:
            raise CurriculumError(
                f"There are {len(prompts)} prompts, {len(completions)} completions and "
                f"{len(cells)} expert answers. Give as many of each, and at least one."
            )
        experts = [expert_text(*row, self._column) for row in zip(cells, prompts, strict=True)]
        answers = [self._answer_in(text_of(completion)) for completion in completions]
        pairs = self._game.network.encode(prompts, experts, answers)
        return pairs, self._game.network.margins(pairs)

    def _judge_together(
        self, prompts: Sequence[Any], completions: Sequence[Any], batch: Mapping[str, Any]
    ) -> tuple[Judged, list[Judged]]:
        """This process's share of the batch, and every process's."""
        own: Any
        try:
            own = self._judge(prompts, completions, batch)
        except CurriculumError as error:
            own = error  # raised here, it would leave the other processes waiting
        shares = gather([own])
        for share in shares:
            if isinstance(share, CurriculumError):
                raise share
        return own, shares

    def _answer_in(self, text: str) -> str | None:
        answer = self._extract(text) if self._extract else text
        if answer is not None and not isinstance(answer, str):
            raise CurriculumError(f"extract must give a string or None, and it gave {answer!r}.")
        return answer
