"""The one rule by which an episode is a success."""

from collections.abc import Callable
from typing import Any

from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.naming import import_name

# A key of an episode's last info, or a function of the `Episode`.
Success = str | Callable[[Any], object]


def judge(
    episode: Any, success: Success | None = None, min_return: float | None = None
) -> bool | None:
    """Judge by ``success``, or else by ``min_return``, or else as the env does, if it does."""
    if success is None:
        return episode.success if min_return is None else episode.total_reward >= min_return
    if callable(success):
        return bool(success(episode))
    if success in episode.info:
        return bool(episode.info[success])
    if success == "is_success":
        return episode.success
    raise unknown("success key in an episode's last info:", success, episode.info)


def check_success(success: Any, min_return: float | None = None) -> Success | None:
    """Return an ``info`` key or a function of the `Episode`. ``"module:name"`` imports one."""
    if success is not None and min_return is not None:
        raise CurriculumError("Success is judged by success= or by min_return=. Leave one out.")
    if isinstance(success, str) and ":" in success:
        success = import_name(success)
    if not (success is None or isinstance(success, str) or callable(success)):
        raise CurriculumError(
            f"success is an info key or a function of the episode, not {success!r}."
        )
    return success
