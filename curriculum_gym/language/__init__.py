"""Curricula for language models. Install the extra: ``pip install '.[language]'`` in a clone.

Importing this package loads neither torch nor any library of the extra. Each is loaded by the
first call that needs it.
"""

from typing import TYPE_CHECKING

from curriculum_gym.core.metrics import brier_reward, pass_at_k
from curriculum_gym.language.critic import AdversarialCritic
from curriculum_gym.language.downloads import model_folder
from curriculum_gym.language.formats import FormatMonitor
from curriculum_gym.language.prompts import PromptCurriculum
from curriculum_gym.language.selector import PromptSelector
from curriculum_gym.language.skills import SkillLibrary

if TYPE_CHECKING:
    from curriculum_gym.language.stabilized import StabilizedGRPOTrainer

__all__ = [
    "AdversarialCritic",
    "FormatMonitor",
    "PromptCurriculum",
    "PromptSelector",
    "SkillLibrary",
    "StabilizedGRPOTrainer",
    "brier_reward",
    "model_folder",
    "pass_at_k",
]


def __getattr__(name: str) -> object:
    if name == "StabilizedGRPOTrainer":  # It subclasses TRL's trainer, so it loads torch.
        from curriculum_gym.language.stabilized import StabilizedGRPOTrainer

        return StabilizedGRPOTrainer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
