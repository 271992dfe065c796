"""Say whether an arm's teacher reached its target: if not, where and why, and how to go on."""

import math
import re
import shlex
from typing import NamedTuple

from curriculum_gym.zoo.reporting.results import ArmResult
from curriculum_gym.zoo.reporting.runs import Run

# Not 1, as the last row of a log can come a little before the last step.
_ARRIVED = 0.95


class Ending(NamedTuple):
    """Whether a run's teachers reached their targets, and what to say if they did not."""

    reached: bool
    obstacle: str


class Stall(NamedTuple):
    """What stopped an arm short, and commands that go on from there, by their purpose."""

    text: str
    remedies: dict[str, str]


def ending(run: Run) -> Ending | None:
    """How the run's curriculum ended, or None if it had none or nothing tells."""
    summary, history = run.summary, run.history
    if not history.has_curriculum:
        return None
    task = summary.stopped_at or {name: one.values[-1] for name, one in history.frontiers.items()}
    place = f"It ended at {history.describe(task) or 'an unknown task'}."
    if summary.reached_target is not None:
        return Ending(summary.reached_target, summary.obstacle or place)
    # An older run has no verdict in its summary, but a curriculum along a path logs its progress.
    logs = [log.traces for log in history.logs if "progress" in log.traces]
    if not logs:
        return None
    slowest = min(logs, key=lambda traces: traces["progress"].values[-1])
    progress = slowest["progress"].values[-1]
    is_held = "held_by" in slowest and slowest["held_by"].values[-1] > 0
    cause = "A gate held it" if is_held else "Training ended"
    return Ending(bool(progress >= _ARRIVED), f"{cause} {progress:.0%} of the way. {place}")


def finishes(arm: ArmResult) -> list[bool]:
    """Whether each run that can tell finished its curriculum."""
    return [end.reached for end in map(ending, arm.runs) if end]


def needed_no_curriculum(run: Run) -> bool:
    """Whether its teachers reached their targets, and logged that they had needed no help."""
    flags = [log.traces.get("needed_curriculum") for log in run.history.logs]
    is_unaided = bool(flags) and all(flag and flag.values[-1] == 0 for flag in flags)
    return is_unaided and run.summary.reached_target is True


def stall(arm: ArmResult) -> Stall | None:
    """The story of the middle run among those that stopped short, if any did."""
    stalled = [(run, end) for run in arm.runs if (end := ending(run)) and not end.reached]
    if not stalled:
        return None
    stalled.sort(key=lambda pair: pair[0].score(arm.metric))
    run, end = stalled[(len(stalled) - 1) // 2]
    text = (
        f"{arm.quoted} did not finish its curriculum in {len(stalled)} of {len(finishes(arm))} "
        f"runs. Seed {run.summary.seed}: {end.obstacle}"
    )
    return Stall(text, _remedies(run))


def _remedies(run: Run) -> dict[str, str]:
    folder = shlex.quote(str(run.path))
    longer = f"curriculum-gym train {folder} --resume --steps {2 * run.summary.steps}"
    eased = _eased_gate(run)
    return {
        "Train on": longer,
        **({"Ease the gate as well": f"{longer} --set {eased}"} if eased else {}),
        "Start another preset from its weights": f"curriculum-gym train PRESET --from {folder}",
    }


def _eased_gate(run: Run) -> str | None:
    """A setting that would have opened the run's one success gate, if that is what holds it."""
    gates = [
        gate[1]
        for key, value in run.preset.items()
        if value == "SuccessGate" and (gate := re.fullmatch(r"(curriculum[\w.]*)\.type", key))
    ]
    logs = [log.traces for log in run.history.logs if "success_threshold" in log.traces]
    if len(gates) != 1 or len(logs) != 1 or "success_rate" not in logs[0]:
        return None
    rate, threshold = (logs[0][key].values[-1] for key in ("success_rate", "success_threshold"))
    # A gate that nobody passes is not eased but removed by a threshold of 0.
    if not 0.1 <= rate < threshold <= 1:
        return None
    eased = math.floor(10 * rate) / 10
    retreat = run.preset.get(f"{gates[0]}.retreat")
    if isinstance(retreat, int | float) and retreat > eased:
        return None
    return f"{gates[0]}.threshold={eased:g}"
