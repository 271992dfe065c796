"""A user played by a language model behind an OpenAI-compatible server."""

import secrets
from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from curriculum_gym.envs.emotional_user import Traits, load_personas
from curriculum_gym.envs.emotional_user.conversation import FIRST_EMOTION, moved_emotion
from curriculum_gym.language.chat.client import ChatClient
from curriculum_gym.language.chat.paraphrases import reword
from curriculum_gym.language.chat.server_prompt import Verdict, character, read_verdict, situation
from curriculum_gym.language.chat.user import Answer


class ServerUser:
    """A language model plays the user, with a persona, a hidden need and the task's difficulty.

    A reply that is malformed, cut off, refused or late is retried, and then truncates the episode,
    as do a rate limit and a server error. A wrong address, model or key, an account out of credit
    and ten faults in a row raise `CurriculumError`.

    Args:
        base_url: The server's address, which usually ends in ``/v1``. There is no default.
        model: The model's name on that server.
        key_variable: The name of the environment variable that holds the key, if one is needed.
            The key is read at each request, and is never kept on this object.
        personas: A personas file, in place of the shipped one.
        timeout: The seconds to wait for one request.
        retries: How often to repeat a failed request.
        request: More fields for each request's body, such as ``temperature`` or ``max_tokens``.

    Attributes:
        need: The index of the hidden need, once a conversation has begun.
        temperament: The index of the temperament, likewise.
    """

    def __init__(
        self,
        base_url: str,
        model: str,
        key_variable: str | None = None,
        personas: str | PathLike[str] | None = None,
        timeout: float = 60.0,
        retries: int = 2,
        request: Mapping[str, Any] | None = None,
    ) -> None:
        self._client = ChatClient(base_url, model, key_variable, timeout, retries, request)
        self.personas = load_personas(personas)

    def begin(self, traits: Traits, generator: np.random.Generator) -> Answer:
        # The opening needs no request, so a reset cannot fail and tries of one seed start alike.
        need, temperament, belief, *draws = generator.random(5).tolist()
        personas, lines = self.personas, self.personas.lines
        self.need = int(need * len(personas.needs))
        self.temperament = int(temperament * len(personas.temperaments))
        self._character = character(personas, self.need, self.temperament, traits)
        mistaken = belief < traits.false_beliefs
        self._belief = reword(lines.false_belief, draws[0]) if mistaken else None
        self._said = [f"{reword(lines.opening, draws[1])} {self._belief or ''}".strip()]
        self._emotion = FIRST_EMOTION
        return Answer(self._said[0], false_belief=mistaken)

    def respond(self, reply: str) -> Answer:
        code = f"k{secrets.token_hex(3)}"
        message = situation([*self._said, reply], self._emotion, self._belief, code)
        verdict = self._client.complete(self._character, message, partial(self._read, code=code))
        self._said += [reply, verdict.say]
        self._emotion = moved_emotion(self._emotion, verdict.change)
        if verdict.dropped_belief:
            self._belief = None
        strategy = verdict.strategy if verdict.strategy in self.personas.strategies else None
        return Answer(verdict.say, verdict.change, strategy, verdict.told_need, bool(self._belief))

    def _read(self, content: str, code: str) -> Verdict:
        return read_verdict(content, code, self.personas.strategies)
