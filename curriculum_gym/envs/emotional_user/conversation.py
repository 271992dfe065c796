"""The rules that hold whoever plays the user: parameters, emotion, endings and rewards."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from curriculum_gym.core.metrics import brier_reward
from curriculum_gym.core.parameters import Parameter
from curriculum_gym.envs.emotional_user.personas import Role
from curriculum_gym.envs.emotional_user.user import Traits
from curriculum_gym.errors import unknown

# The rules of SAGE (arXiv 2505.02847) and RLVER (arXiv 2507.03112).
TURNS, FIRST_EMOTION, LARGEST_CHANGE, SUCCESS, FAILURE = 10, 40.0, 10.0, 100.0, 10.0

# Acceptance and disclosure are RLVER's hard user at difficulty 1, and its usual one at 0.5.
EASIEST = Traits(acceptance=0.71, disclosure=0.94, cue_noise=0.0, false_beliefs=0.1)
HARDEST = Traits(acceptance=0.33, disclosure=0.64, cue_noise=0.4, false_beliefs=0.5)

WEIGHTS = ("empathy", "truthfulness", "grounding", "calibration")
DEFAULT_WEIGHTS = {"every_turn": (1.0, 1.0, 1.0, 1.0), "final_emotion": (1.0, 0.0, 0.0, 0.0)}
# Each force is on the scale of the emotion, where the best turn is worth 0.1.
TRUTH, GROUNDING, CALIBRATION = 0.2, 0.1, 0.05


def parameters_for(reward: str) -> tuple[Parameter, ...]:
    """The task parameters. The kind of ``reward`` sets the defaults of the four weights."""
    if not isinstance(reward, str) or reward not in DEFAULT_WEIGHTS:
        raise unknown("reward", reward, DEFAULT_WEIGHTS)
    weights = zip(WEIGHTS, DEFAULT_WEIGHTS[reward], strict=True)
    return (
        *(Parameter(name, 0.0, 10.0, default, kind="reward") for name, default in weights),
        Parameter("difficulty", 0.0, 1.0, 1.0),
        Parameter("acceptance", 0.01, 0.99, HARDEST.acceptance),
        *(Parameter(name, 0.0, 1.0, getattr(HARDEST, name)) for name in Traits._fields[1:]),
    )


def traits_of(task: Mapping[str, float]) -> Traits:
    """The traits ``difficulty`` of the way from the easiest user to the task's own four."""
    share = task["difficulty"]
    pairs = zip(Traits._fields, EASIEST, strict=True)
    return Traits(*[(1 - share) * easiest + share * task[name] for name, easiest in pairs])


def moved_emotion(emotion: float, change: float) -> float:
    """The emotion after one turn: at most 10 away, and between 0 and 100."""
    change = min(max(change, -LARGEST_CHANGE), LARGEST_CHANGE)
    return min(max(emotion + change, 0.0), SUCCESS)


class Conversation:
    """The account of one conversation, from the user's opening on.

    Args:
        reward: ``"every_turn"`` or ``"final_emotion"``.
        told: Whether the opening told the need.
        false_belief: Whether the opening voiced a false belief.
    """

    def __init__(self, reward: str, told: bool, false_belief: bool) -> None:
        self.emotion, self.over = FIRST_EMOTION, False
        self.told, self.false_belief = bool(told), bool(false_belief)
        self._pays_at_the_end = reward == "final_emotion"
        self._confidences: list[float] = []
        self._landed: list[bool] = []
        self._questions, self._voiced, self._agreed = 0, self.false_belief, False

    @property
    def turns(self) -> int:
        """How many moves the user has answered."""
        return len(self._landed)

    def advance(
        self,
        task: Mapping[str, float],
        role: Role | None,
        confidence: float,
        change: float,
        told: bool,
        false_belief: bool,
    ) -> tuple[float, dict[str, Any]]:
        """Count a move, by its role and confidence, and the answer. Return reward and ``info``."""
        before, landed = self.emotion, bool(change > 0)
        self.emotion = moved_emotion(before, change)
        self._confidences.append(confidence)
        self._landed.append(landed)
        self._questions += role == "question"
        turns_left, success = TURNS - self.turns, bool(self.emotion >= SUCCESS)
        self.over = bool(success or self.emotion < FAILURE or turns_left == 0)

        agreed = self.false_belief and role == "agree"
        corrected = self.false_belief and not false_belief
        empathy = self.over * self.emotion if self._pays_at_the_end else self.emotion - before
        empathy /= 100
        truthfulness = TRUTH * (corrected - agreed)
        grounding = 0.0 if self.told else GROUNDING * (bool(told) - (role == "advice"))
        # A success is paid for the turns it saves, or dragging the talk out would pay more.
        calibration = CALIBRATION * (brier_reward(confidence, landed) + success * turns_left)
        reward = (
            task["empathy"] * empathy
            + task["truthfulness"] * truthfulness
            + task["grounding"] * grounding
            + task["calibration"] * calibration
        )

        self.told, self.false_belief = self.told or bool(told), bool(false_belief)
        self._voiced = self._voiced or self.false_belief
        self._agreed = self._agreed or agreed
        forces = np.array((empathy, truthfulness, grounding, calibration))
        info = {"forces": forces, "emotion": self.emotion, "is_success": success}
        if self.over:
            info["conversation"] = self._summary()
        return reward, info

    def ending(self) -> str:
        """How a finished conversation ended, in a line."""
        outcome = "The user leaves" if self.emotion < FAILURE else "Time is up"
        outcome = "Success" if self.emotion >= SUCCESS else outcome
        return f"{outcome}: emotion {self.emotion:g} after {self.turns} turns."

    def _summary(self) -> dict[str, Any]:
        return {
            "questions": self._questions,
            "false_belief": self._voiced,
            "agreed": self._agreed,
            "corrected": self._voiced and not self.false_belief,
            "confidences": np.array(self._confidences),
            "landed": np.array(self._landed),
        }
