"""Choose and name the curves of a run: returns, gates, α, friction, entropy and a teacher's own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from curriculum_gym.zoo.reporting.teacher_logs import TeacherLog
from curriculum_gym.zoo.reporting.traces import Columns, Trace
from curriculum_gym.zoo.storage.task_tables import TaskTable


class Quantity(NamedTuple):
    """What one panel shows, on a "linear", "log" or "share" scale, and a note that explains it."""

    title: str
    scale: str = "linear"
    note: str = ""


class Series(NamedTuple):
    """A quantity's values in one run, and the threshold that a gate held them to, if any."""

    trace: Trace
    threshold: Trace | None = None


# The sets that every run may have, which have figures of their own.
_OWN_SETS = ("target", "map", "earlier")
# Keys of a teacher's log that another figure shows, or that only keep the books.
_NO_PANEL = re.compile(
    r"progress|temperature|held_by|excess_work|friction_reliable|needed_curriculum|scale_.+"
    r"|(success|entropy)_threshold(_\d+)?|entropy(_\d+)?"
)
_KNOWN_KEYS = {
    "friction": Quantity("Friction", "log"),
    "target_share": Quantity("Share of the steps on the target", "share"),
    "target_success": Quantity("Success rate on the target in training", "share"),
    "distance": Quantity(
        "Distance to the target",
        note="From the tasks that the agent can do, in length scales. One length scale is as far "
        "as a task must move for the agent's results to change. Near 0, the target is in reach.",
    ),
}
_MAX_OTHER_KEYS = 6

Found = Iterator[tuple[Quantity, Trace, Trace | None]]


def quantities(
    progress: Columns, logs: Sequence[TeacherLog], sets: Mapping[str, TaskTable]
) -> dict[Quantity, Series]:
    """The quantities that a run has data for, in the order of their panels."""
    of_teachers = [one for log in logs for one in _of_a_teacher(log)]
    found = {}
    for quantity, trace, threshold in [
        *_scores(progress, sets),
        *of_teachers,
        *_of_the_agent(progress, logs),
    ]:
        if (shown := (trace.values > 0) | (quantity.scale != "log")).any():
            found[quantity] = Series(Trace(trace.steps[shown], trace.values[shown]), threshold)
    return found


def _scores(progress: Columns, sets: Mapping[str, TaskTable]) -> Found:
    yield Quantity("Return in training"), Trace.of(progress, "rollout/ep_rew_mean"), None
    for name, table in sets.items():
        for words, values in [("Return", table.returns), ("Success rate", table.successes)]:
            if name not in _OWN_SETS:
                yield (
                    Quantity(f"{words} on the set “{name}”"),
                    Trace.of_means(table.steps, values),
                    None,
                )


def _of_the_agent(progress: Columns, logs: Sequence[TeacherLog]) -> Found:
    def first_logged(*keys: str) -> Trace:
        return Trace.of(progress, next(filter(progress.__contains__, keys), ""))

    yield (
        Quantity("Temperature α", "log"),
        first_logged("curriculum/temperature", "train/ent_coef"),
        None,
    )
    for key in progress:
        # The diagonal of the tensor that `FrictionCallback` logs.
        if (force := re.fullmatch(r"friction/([^:]+)", key)) and force[1] != "reliable":
            yield Quantity(f"Friction: {force[1]}", "log"), first_logged(key), None
    steps, entropy = first_logged("train/entropy", "train/entropy_loss")
    agent = Trace(steps, entropy if "train/entropy" in progress else -entropy)
    gate = next((log.traces for log in logs if "entropy" in log.traces), {})
    yield (
        Quantity("Policy entropy (nats)"),
        gate.get("entropy", agent),
        gate.get("entropy_threshold"),
    )


def _of_a_teacher(log: TeacherLog) -> Found:
    others = []
    for key, trace in log.traces.items():
        if (rate := re.fullmatch(r"success_rate(_\d+)?", key)) and "held_by" in log.traces:
            gate = f"success gate {rate[1][1:]}" if rate[1] else "the gate"
            threshold = log.traces.get(key.replace("rate", "threshold"))
            yield Quantity(f"Success rate at {gate}{log.owner}", "share"), trace, threshold
        elif known := _KNOWN_KEYS.get(key):
            yield known._replace(title=known.title + log.owner), trace, None
        elif not _NO_PANEL.fullmatch(key):
            others.append((Quantity(f"Teacher{log.owner}: {key}"), trace, None))
    yield from others[:_MAX_OTHER_KEYS]
