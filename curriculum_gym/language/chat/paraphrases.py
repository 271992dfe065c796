"""Say the lines of a personas file in varied words."""

from functools import cache
from pathlib import Path

from curriculum_gym import files


def reword(line: str, draw: float) -> str:
    """The line or another way to say it, chosen by a ``draw`` in [0, 1).

    >>> reword("That helps.", 0.0), reword("That helps.", 0.5), reword("A line of my own.", 0.5)
    ('That helps.', 'I feel a little lighter.', 'A line of my own.')
    """
    choices = [line, *_paraphrases().get(line, ())]
    return choices[int(draw * len(choices))]


@cache
def _paraphrases() -> dict[str, list[str]]:
    return files.read_yaml(Path(__file__).with_name("paraphrases.yaml"))
