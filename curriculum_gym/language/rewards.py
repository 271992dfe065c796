"""Listen to TRL's reward functions, and share what they said between a trainer's processes."""

import asyncio
import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from curriculum_gym.errors import CurriculumError

T = TypeVar("T")
Reward = Callable[..., Any]
Scores = list[float | None]
Listener = Callable[[Scores, Mapping[str, Any]], Scores]

# The turns of the async rewards under way, and those that the current one was called from.
_TURNS: list["asyncio.Future[None]"] = []
_CALLERS: ContextVar[tuple["asyncio.Future[None]", ...]] = ContextVar("callers", default=())


def tap(reward: Reward, listener: Listener) -> Reward:
    """Wrap a reward function, so that the trainer gets ``listener(its scores, its arguments)``.

    The wrapper keeps the function's name, which TRL logs, and is async if the function is.
    """
    if not callable(reward) or hasattr(reward, "forward"):
        given = repr(reward) if isinstance(reward, str) else f"a {type(reward).__name__}"
        raise CurriculumError(
            f"Only a reward function can be watched, and this is {given}. To watch a reward "
            "model, call it from a function like reward(prompts, completions, **columns)."
        )
    inner = reward
    while isinstance(inner, functools.partial):
        inner = inner.func
    name = getattr(inner, "__name__", type(inner).__name__)

    def heard(scores: Sequence[Any], batch: Mapping[str, Any]) -> Scores:
        if len(scores) != len(batch["completions"]):
            raise CurriculumError(
                f"{name} gave {len(scores)} rewards for {len(batch['completions'])} completions. "
                "Return one for each."
            )
        return listener([None if score is None else float(score) for score in scores], batch)

    def call(**batch: Any) -> Scores:
        return heard(reward(**batch), batch)

    async def call_async(**batch: Any) -> Scores:
        # Listeners gather from all processes, so they must run in one order everywhere: the one
        # in which the trainer started the rewards, whichever ends first.
        loop, callers = asyncio.get_running_loop(), _CALLERS.get()
        earlier = [turn for turn in _TURNS if turn not in callers and turn.get_loop() is loop]
        _TURNS.append(own := loop.create_future())
        _CALLERS.set((*callers, own))
        try:
            scores = await reward(**batch)
            if earlier:
                await asyncio.wait(earlier)
            return heard(scores, batch)
        finally:
            _CALLERS.set(callers)
            _TURNS.remove(own)
            own.set_result(None)

    is_async = any(map(inspect.iscoroutinefunction, (inner, type(inner).__call__)))
    wrapper: Reward = call_async if is_async else call
    wrapper.__name__ = name
    return wrapper


def weighted_sum(scores: Scores, weights: Sequence[float]) -> float | None:
    """Σ wᵢ rᵢ over the rewards that apply. As in TRL, None and NaN mean that one does not.

    >>> weighted_sum([1.0, None, 0.5], [2, 1, 1]), weighted_sum([math.nan], [1])
    (2.5, None)
    >>> weighted_sum([1, 1, 1], [0.7, 0.2, 0.1])
    1.0
    """
    pairs = zip(scores, weights, strict=True)
    terms = [w * score for score, w in pairs if score is not None and not math.isnan(score)]
    # The last digits are rounding error, which would keep full marks under a threshold.
    return float(f"{sum(terms):.12g}") if terms else None


def gather(items: Sequence[T]) -> list[T]:
    """Join the items of all processes, in their order. Every process must call this."""
    from accelerate import PartialState
    from accelerate.utils import gather_object
    from torch import distributed

    if not (distributed.is_available() and distributed.is_initialized()):
        return list(items)
    # TRL runs async rewards in a thread of their own, where the current GPU would be the first.
    PartialState().set_device()
    return list(gather_object(list(items)))


def text_of(completion: str | Sequence[Mapping[str, Any]]) -> str:
    """A completion's text. Of a conversation, that is the assistant's last message.

    >>> text_of([{"role": "assistant", "content": "42"}, {"role": "tool", "content": "ok"}])
    '42'
    """
    if isinstance(completion, str):
        return completion
    said = [message.get("content") for message in completion if message["role"] == "assistant"]
    return _text(said[-1] if said else None)


def prompt_text(prompt: Any) -> str:
    """A prompt's text. Of a conversation, that is all of its messages.

    >>> prompt_text([{"role": "user", "content": [{"type": "image"}, {"text": "What is it?"}]}])
    'What is it?'
    """
    if isinstance(prompt, str):
        return prompt
    try:
        return "\n".join(_text(message["content"]) for message in prompt)
    except (TypeError, KeyError, AttributeError, IndexError):
        raise CurriculumError(
            f"A prompt is a text or a list of messages, and one is {prompt!r}. Fill it in, or "
            "filter such rows out."
        ) from None


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part.get("text") or "" for part in content)
