"""Skills and lessons in words, for a chat model."""

import json
from collections.abc import Sequence

from curriculum_gym.language.chat import server_prompt
from curriculum_gym.language.skills.skill import Call, Skill, Step

# The most steps and characters that one entry shows. A long skill can still be called by name.
MOST_STEPS, MOST_CHARACTERS = 16, 300


def quoted(text: str, most: int = MOST_CHARACTERS) -> str:
    """A text on one line, where it can pass for neither JSON nor a chat template's token."""
    return server_prompt.quoted(text if len(text) <= most else f"{text[:most]}…")


def format_steps(steps: Sequence[Step]) -> str:
    """The first steps, as a model is asked to write them.

    >>> format_steps([Call("open"), 2, (0, 1), "Hello"])
    '[{"call": "open"}, 2, [0, 1], "Hello"]'
    """
    words = [*map(_format_step, steps[:MOST_STEPS])]
    more = [f"… {len(steps) - MOST_STEPS} more"] if len(steps) > MOST_STEPS else []
    return f"[{', '.join(words + more)}]"


def _format_step(step: Step) -> str:
    if isinstance(step, str):
        return quoted(step)
    return json.dumps({"call": step.call} if isinstance(step, Call) else step, ensure_ascii=False)


def lesson_from(moves: Sequence[Step], rewards: Sequence[float]) -> str:
    """A failed episode in a line or two: how it ended, and its worst move if one stands out.

    >>> lesson_from([4, 7, 4], [0.5, -1.0, 0.0])
    'It failed after 3 moves, with a return of -0.5. The worst was move 2: 7.'
    """
    worst = min(range(len(moves)), key=rewards.__getitem__)
    text = f"It failed after {len(moves)} moves, with a return of {sum(rewards):.2g}."
    if rewards[worst] == max(rewards):
        return text
    return f"{text} The worst was move {worst + 1}: {_format_step(moves[worst])}."


def briefing(skills: Sequence[Skill], lessons: Sequence[Skill]) -> str:
    """A line for each skill and each lesson."""
    lines = ["Skills that worked in similar situations:"] if skills else []
    for skill in skills:
        about = f" {quoted(skill.about)}" if skill.about else ""
        record = f"worked {skill.wins} of {skill.tries} times"
        lines.append(
            f'- "{skill.name}"{about}{_place(skill)}, {record}: {format_steps(skill.steps)}'
        )
    lines += ["Lessons from failures in similar situations:"] if lessons else []
    for lesson in lessons:
        tried = f", after {format_steps(lesson.steps)}" if lesson.steps else ""
        lines.append(f"- {quoted(lesson.about)}{_place(lesson)}{tried}")
    return "\n".join(lines)


def _place(skill: Skill) -> str:
    return f" in {quoted(skill.situation)}" if skill.situation else ""
