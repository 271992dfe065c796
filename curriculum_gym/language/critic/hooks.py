"""The critic's callback: it checks the trainer, and puts the critic in its checkpoints.

The critic's state rides in the state of the trainer's optimizer. A callback is never told which
folder a run resumes from, and hears of a save only once older checkpoints are deleted. So a file of
its own would be lost when a checkpoint is moved, or when a run is killed at that moment.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from accelerate.state import AcceleratorState
from transformers import TrainerCallback

from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.language.critic.game import Game

# torch keeps an entry of an optimizer's state that belongs to no parameter as it is.
STATE_KEY = "AdversarialCritic"


class CriticCallback(TrainerCallback):
    """Keeps a `Game` in step with a ``GRPOTrainer``.

    Args:
        game: The critic's state.
        column: Its column of expert answers, which tells it from the trainer's other critics.
        check: Refuses a dataset with a row that the critic could not judge.

    Attributes:
        args: The trainer's settings, once there is a trainer.
    """

    def __init__(self, game: Game, column: str, check: Callable[[Any], None]) -> None:
        self._game, self._key, self._check = game, f"{STATE_KEY}/{column}", check
        self.args: Any = None
        self._state: Any = None
        self._hook: Any = None

    def is_training(self, batch: Mapping[str, Any]) -> bool:
        """Whether a reward function was given these arguments in training, and not to evaluate."""
        if "trainer_state" not in batch:
            return False
        if batch["trainer_state"] is not self._state:
            raise CurriculumError(
                "The trainer lacks the critic's callback, without which the critic neither learns "
                "nor is saved. Add callbacks=[critic.callback]."
            )
        return self._policy.training

    def on_init_end(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        if (kind := AcceleratorState().distributed_type.value) in ("DEEPSPEED", "FSDP", "XLA"):
            raise CurriculumError(
                f"AdversarialCritic keeps a whole critic in each process, and cannot train or be "
                f"saved under {kind}. Use plain data parallelism: accelerate launch --multi_gpu."
            )
        if args.remove_unused_columns:
            raise CurriculumError(
                "remove_unused_columns=True would drop the expert answers. Set "
                "GRPOConfig(remove_unused_columns=False)."
            )
        self.args, self._state, self._policy = args, state, model
        self._game.network.to(args.device)
        self._game.network.at_once = args.per_device_train_batch_size

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self.on_init_end(args, state, control, parts["model"])
        if hasattr(rows := parts["train_dataloader"].dataset, "select_columns"):
            self._check(rows)
        optimizer = parts["optimizer"]
        while hasattr(optimizer, "optimizer"):  # accelerate's wrappers run no hooks
            optimizer = optimizer.optimizer
        saved = optimizer.state.pop(self._key, None)
        self.on_train_end(args, state, control)  # in case the last run was interrupted
        if self._key in optimizer.state_dict()["state"]:
            raise CurriculumError(
                "Two critics read one column of answers, so a checkpoint could not tell them "
                "apart. Copy the column, and give one of them answer='the copy'."
            )
        if state.global_step and saved is None and self._key in state.stateful_callbacks:
            raise CurriculumError(
                "This checkpoint's run had a critic, but its optimizer.pt, which holds the critic, "
                "is missing, as with save_only_model=True. Start a new run from the saved model."
            )
        state.stateful_callbacks[self._key] = "in optimizer.pt"
        if state.global_step and saved is None:
            warnings.warn(
                "This checkpoint has no critic for this column of answers, so a new one starts.",
                CurriculumWarning,
                stacklevel=2,
            )
        elif state.global_step:
            self._game.load_state_dict(saved)
        self._hook = optimizer.register_state_dict_post_hook(self._add_critic)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._hook is not None:
            self._hook.remove()

    def _add_critic(self, optimizer: Any, saved: dict[str, Any]) -> None:
        saved["state"][self._key] = self._game.state_dict()
