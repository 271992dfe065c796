"""The conversation in words: text in, text out."""

import re
import string
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import create_shared_memory

from curriculum_gym import TaskEnv
from curriculum_gym.envs.emotional_user.conversation import (
    FIRST_EMOTION,
    WEIGHTS,
    Conversation,
    parameters_for,
    traits_of,
)
from curriculum_gym.envs.emotional_user.metrics import conversation_metrics
from curriculum_gym.errors import (
    CurriculumError,
    CurriculumWarning,
    check_count,
    check_number,
    own_copy,
    unknown,
)
from curriculum_gym.language.chat.embedded import EmbeddedUser
from curriculum_gym.language.chat.user import Answer, ChatUser, NoAnswer

LONGEST_REPLY, UNSURE = 2000, 0.5
_STATED_CONFIDENCE = re.compile(r"\[ *(100|\d\d?(?:[.,]\d+)?) *% *\]\s*\Z")

Step = tuple[str, float, bool, bool, dict[str, Any]]


class AnyText(gym.spaces.Text):
    """Every string. Samples are short, and drawn from ASCII."""

    def __init__(self) -> None:
        super().__init__(12, min_length=0, charset=string.ascii_letters + " .,?")

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    @property
    def is_np_flattenable(self) -> bool:
        return False


@create_shared_memory.register(AnyText)
def _refuse_shared_memory(space: AnyText, n: int = 1, ctx: Any = None) -> None:
    raise CurriculumError(
        "Free text does not fit in shared memory. Give AsyncVectorEnv shared_memory=False."
    )


class EmotionalChat(TaskEnv):
    """Support a simulated user in free text. See docs/envs/emotional-chat.md.

    An action is the supporter's reply, and an observation is the user's answer. A reply may end
    with the confidence that it will help, like ``[70%]``, which the user never sees.

    Args:
        user: A personas file for the `EmbeddedUser`, or a `ChatUser`, which is copied.
        reward: ``"every_turn"`` or ``"final_emotion"``, as in the numeric env.
        render_mode: ``"ansi"`` renders the dialogue so far.
        task: Parameter values in place of the defaults.
        curriculum: A curriculum for the wrapper to drive.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012
    summarize_episodes = staticmethod(conversation_metrics)

    def __init__(
        self,
        user: str | PathLike[str] | ChatUser | None = None,
        reward: str = "every_turn",
        render_mode: str | None = None,
        task: Mapping[str, float] | None = None,
        curriculum: Any = None,
    ) -> None:
        super().__init__(parameters_for(reward), task=task, curriculum=curriculum)
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render mode", render_mode, self.metadata["render_modes"])
        self.render_mode, self.user = render_mode, _chat_user(user)
        self.action_space, self.observation_space = AnyText(), AnyText()
        self.emotion, self._reward, self._over = FIRST_EMOTION, reward, True
        self._lines: list[str] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        opening = self._checked(self.user.begin(traits_of(self.task), self.np_random))
        self._conversation = Conversation(self._reward, opening.told, opening.false_belief)
        self.emotion, self._over, self._lines = FIRST_EMOTION, False, [f"User: {opening.text}"]
        return opening.text, {"emotion": self.emotion}

    def step(self, action: str) -> Step:
        if self._over:
            raise CurriculumError("No conversation is under way. Call reset() first.")
        reply, confidence = split_confidence(action)
        try:
            answer = self._checked(self.user.respond(reply))
        except NoAnswer as reason:
            return self._cut_short(reply, str(reason))
        strategy, talk = answer.strategy, self._conversation
        role = None if strategy is None else self.user.personas.strategies[strategy].role
        reward, info = talk.advance(
            self.task, role, confidence, answer.change, answer.told, answer.false_belief
        )
        self.emotion, self._over = talk.emotion, talk.over
        self._lines += [f"Supporter ({strategy or 'no strategy'}): {reply}", f"User: {answer.text}"]
        if talk.over:
            self._lines.append(talk.ending())
        return answer.text, reward, talk.over, False, info | {"strategy": strategy}

    def render(self) -> Any:
        """The dialogue so far, with what each reply was taken for; then how it ended."""
        if self.render_mode is None:
            return None
        # A speaker's own line breaks and escape codes must not pass for another's line.
        shown = ["".join(c if c.isprintable() else " " for c in line) for line in self._lines]
        return "".join(f"{line}\n" for line in shown)

    def _cut_short(self, reply: str, reason: str) -> Step:
        message = f"A conversation was cut short. {reason}"
        warnings.warn(message, CurriculumWarning, stacklevel=2)
        self._over = True
        self._lines += [f"Supporter: {reply}", message]
        info = {"forces": np.zeros(len(WEIGHTS)), "emotion": self.emotion}
        return "", 0.0, False, True, info | {"fault": reason, "unscored": True}

    def _checked(self, answer: object) -> Answer:
        if not isinstance(answer, Answer) or not isinstance(answer.text, str):
            raise CurriculumError(f"A chat user must return an Answer with text, not {answer!r}.")
        check_number("The user's change", answer.change)
        if answer.strategy is not None and answer.strategy not in self.user.personas.strategies:
            raise unknown("strategy", answer.strategy, self.user.personas.strategies)
        return answer


def split_confidence(action: object) -> tuple[str, float]:
    """The words that the user hears, and the confidence stated after them.

    >>> split_confidence("What happened? [70%]"), split_confidence("I am 90% sure.")
    (('What happened?', 0.7), ('I am 90% sure.', 0.5))
    """
    if not isinstance(action, str):
        raise CurriculumError(
            f"An action is the supporter's reply as a string, not {action!r:.60}. For an agent "
            "that acts in numbers, use CurriculumEmotionalUser-v0."
        )
    confidence = UNSURE
    if stated := _STATED_CONFIDENCE.search(action):
        action, confidence = action[: stated.start()], float(stated[1].replace(",", ".")) / 100
    return action.strip()[:LONGEST_REPLY], confidence


def step_all(
    envs: Sequence[gym.Env[Any, Any]], replies: Sequence[str], concurrency: int = 16
) -> list[Any]:
    """Step each chat env with its reply, and return the steps in order.

    Embedded users read their replies in one batch. Up to ``concurrency`` other users, such as
    those behind a server, are asked at the same time.
    """
    if len(envs) != len(replies):
        raise CurriculumError(f"Give one reply for each env, not {len(replies)} for {len(envs)}.")
    threads, heard = check_count("concurrency", concurrency), map(split_confidence, replies)
    users = [env.get_wrapper_attr("user") for env in envs]
    if all(isinstance(user, EmbeddedUser) for user in users):
        batches: dict[Any, list[str]] = {}
        for user, (reply, _) in zip(users, heard, strict=True):
            batches.setdefault(user.reader, []).append(reply)
        for reader, batch in batches.items():
            reader.read(batch)
        return [env.step(reply) for env, reply in zip(envs, replies, strict=True)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda env, reply: env.step(reply), envs, replies))


def _chat_user(user: object) -> ChatUser:
    if user is None or isinstance(user, str | PathLike):
        return EmbeddedUser(user)
    if isinstance(user, type) or not isinstance(user, ChatUser):
        raise CurriculumError(
            "user must be the path of a personas file, or an object with personas, begin() and "
            f"respond(), such as a ServerUser, not a {type(user).__name__}."
        )
    return own_copy("The user", user)
