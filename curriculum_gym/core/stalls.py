"""Notice when gates hold a curriculum for long: warn of it, and time a gate out."""

import warnings
from collections.abc import Sequence

from curriculum_gym.core.gates import Gate, Verdict
from curriculum_gym.core.parts import Part, Setting
from curriculum_gym.errors import CurriculumWarning

# The second is a few of the longest usual episodes, in which a wide batch shows its first results.
_USUAL_PATIENCE, _PATIENCE_FOR_EACH_ENV = 50_000, 3000
# How far a smooth pace moves on when a gate has timed out. Stages move on by one.
_SMOOTH_PASS = 0.05


class StallWatch(Part):
    """Counts the timesteps since progress last gained ground, and since each gate closed.

    Args:
        gates: The curriculum's gates.
        setting: The run.
        staged: Whether the pace moves in jumps.
    """

    state = ("furthest", "stalled", "patience", "held", "waived_until", "timeouts", "unjudged")

    def __init__(self, gates: Sequence[Gate], setting: Setting, staged: bool) -> None:
        self._gates, self._pass = gates, 1e-12 if staged else _SMOOTH_PASS
        self._warned = False
        self.furthest, self.stalled, self.timeouts, self.unjudged = 0.0, 0, 0, 0
        # A healthy agent often spends its first tens of thousands of steps on the first task.
        self.patience = max(_USUAL_PATIENCE, _PATIENCE_FOR_EACH_ENV * setting.n_envs)
        if horizon := setting.horizon:
            self.patience = min(max(self.patience, horizon // 5), horizon // 2)
        self.held = [0] * len(gates)
        self.waived_until = [0.0] * len(gates)

    def verdicts(self, progress: float, steps: int) -> list[Verdict]:
        """Each gate's verdict after ``steps`` more timesteps, unless it has timed out."""
        verdicts = [gate.verdict(progress) for gate in self._gates]
        for index, gate in enumerate(self._gates):
            is_waived = progress < self.waived_until[index]
            is_open = is_waived or verdicts[index] == Verdict.ADVANCE or progress == 1
            self.held[index] = 0 if is_open else self.held[index] + steps
            if gate.timeout and self.held[index] >= gate.timeout:
                self._time_out(index, progress)
            if progress < self.waived_until[index]:
                verdicts[index] = Verdict.ADVANCE
        return verdicts

    def failed_steps(self, steps: int, gate: Gate | None) -> int:
        """The steps that ``gate`` has held for, once it has the evidence to call them failed."""
        if gate and not gate.has_evidence():
            self.unjudged += steps
            return 0
        failed, self.unjudged = self.unjudged + steps, 0
        return failed if gate else 0

    def is_news(self, progress: float, steps: int, holding: Gate | None) -> bool:
        """Count ``steps``, and say whether a stall has just outlasted the gate's patience."""
        if progress > self.furthest or progress == 1:
            self.furthest, self.stalled, self._warned = progress, 0, False
            return False
        self.stalled += steps
        if not holding or self._warned or self.stalled < (holding.patience or self.patience):
            return False
        self._warned = True
        return True

    def logs(self) -> dict[str, float]:
        return {"timeouts": self.timeouts} if any(gate.timeout for gate in self._gates) else {}

    def _time_out(self, index: int, progress: float) -> None:
        gate = self._gates[index]
        if not self.timeouts:
            warnings.warn(
                f"{type(gate).__name__} timed out at {progress:.0%} after {self.held[index]:,} "
                f"steps, so the curriculum moves on though {gate.reason()}",
                CurriculumWarning,
                stacklevel=2,
            )
        self.held[index], self.timeouts = 0, self.timeouts + 1
        self.waived_until[index] = min(progress + self._pass, 1.0)
