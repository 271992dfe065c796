"""Sort out what a run's teachers logged. A teacher may log anything, or nothing."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from curriculum_gym.zoo.reporting.traces import Columns, Trace

_KEY = re.compile(r"curriculum(?:_(\d{1,6}))?/(.+)")


class TeacherLog(NamedTuple):
    """What one teacher logged. ``owner``, like " (wind)", tells it from a run's other teachers."""

    owner: str
    traces: dict[str, Trace]


def teacher_logs(
    progress: Columns, parameters: Collection[str], teachers: Sequence[Sequence[str]]
) -> list[TeacherLog]:
    """Each teacher's log, less the parameters' values. ``teachers`` names those that each moves."""

    def moved_by(number: int) -> Sequence[str]:
        return teachers[number - 1] if 0 < number <= len(teachers) else []

    by_number: dict[int, dict[str, Trace]] = {}
    for column in progress:
        if not (key := _KEY.fullmatch(column)):
            continue
        number, name = int(key[1] or 1), key[2]
        # One of several teachers logs its parameters under its number too.
        is_value = len(teachers) > 1 and name in moved_by(number) if key[1] else name in parameters
        is_range = re.sub(r"_(low|high)\Z", "", name) in set(moved_by(number)) - {name}
        if not (is_value or is_range) and (trace := Trace.of(progress, column)).steps.size:
            by_number.setdefault(number, {})[name] = trace

    def owner(number: int) -> str:
        if max(number, len(by_number), len(teachers)) == 1:
            return ""
        return f" ({', '.join(moved_by(number)) or f'curriculum {number}'})"

    return [TeacherLog(owner(number), traces) for number, traces in sorted(by_number.items())]
