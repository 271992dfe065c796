"""A conversation's tokens under a chat template, built up turn by turn.

Rendering the whole conversation anew could change the tokens that the model really chose.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from curriculum_gym.errors import CurriculumError

_MARK = "\0reply\0"


class ChatTemplate:
    """A tokenizer's chat template, read as TRL's own rollouts read it.

    Args:
        tokenizer: A tokenizer of ``transformers``.
        stops: The ids that the model declares as its ends of sequence.
        arguments: ``GRPOConfig``'s ``chat_template_kwargs``.

    Attributes:
        stops: The ids that end a reply, with the one that the template ends a turn on.
    """

    def __init__(
        self, tokenizer: Any, stops: int | Sequence[int] | None, arguments: Mapping[str, Any] | None
    ) -> None:
        from trl.chat_template_utils import get_chat_template_end_of_turn_token_id

        if not tokenizer.chat_template:
            raise CurriculumError(
                "The tokenizer has no chat template, so the turns cannot be told apart. Use an "
                "instruction-tuned model, or set tokenizer.chat_template."
            )
        self._tokenizer, self._arguments = tokenizer, dict(arguments or {})
        declared = stops if isinstance(stops, Sequence) else [stops]
        ends = *declared, tokenizer.eos_token_id, get_chat_template_end_of_turn_token_id(tokenizer)
        self.stops: list[int] = [token for token in dict.fromkeys(ends) if token is not None]
        self._control_tokens = [
            token.content
            for index, token in tokenizer.added_tokens_decoder.items()
            if token.special or index in self.stops
        ]

    def opening(self, system: str | None, text: str) -> list[int]:
        """The tokens before the model's first reply."""
        first = [{"role": "system", "content": system}] if system else []
        return self._encode(self._render([*first, self._user(text)]))

    def between_replies(self, last_token: int, answer: str) -> list[int]:
        """The tokens that end the model's turn, give the user's answer, and open its next turn."""
        before = [self._user("Hello."), {"role": "assistant", "content": _MARK}]
        text = self._render([*before, self._user(answer)]).partition(_MARK)[2]
        end = self._tokenizer.decode([last_token])
        if last_token in self.stops and text.lstrip().startswith(end):
            # Cut in tokens: some tokenizers would put a space before a text that is cut.
            ids = self._encode(text)
            return ids[ids.index(last_token) + 1 :]
        return self._encode(text)

    def spoken(self, context: list[int], reply: list[int]) -> str:
        """What the user hears of a reply: no reasoning, if the tokenizer can tell it apart."""
        from trl.chat_template_utils import parse_response

        tokenizer = self._tokenizer
        if any(getattr(tokenizer, name, None) for name in ("response_template", "response_schema")):
            return parse_response(tokenizer, reply, prefix=context)["content"]
        words = reply[:-1] if reply[-1] in self.stops else reply
        return tokenizer.decode(words, skip_special_tokens=True)

    def _user(self, text: str) -> dict[str, str]:
        """A user's message, without the control tokens that would end its turn."""
        for token in self._control_tokens:
            text = text.replace(token, " ")
        return {"role": "user", "content": text}

    def _render(self, messages: list[dict[str, str]]) -> str:
        return self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **self._arguments
        )

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)
