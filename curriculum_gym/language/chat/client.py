"""The client for a model behind an OpenAI-compatible server. It names each fault."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

from curriculum_gym.errors import CurriculumError, check_count, check_positive
from curriculum_gym.language.chat.user import NoAnswer
from curriculum_gym.language.extra import require

Reply = TypeVar("Reply")

MOST_FAULTS_IN_A_ROW = 10
# No later request would fare better after one of these.
_FIXES = {
    401: "Put the server's key in an environment variable, and give its name as key_variable.",
    402: "The account is out of credit. Add some, or use another key.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and the address, which usually ends in /v1.",
}
# Some servers say this under status 429, like a rate limit, or under 400.
_OUT_OF_CREDIT = re.compile("insufficient.(quota|balance|credit)|credit balance", re.IGNORECASE)
_UNFINISHED = {
    "length": "The server cut off the model's reply. Raise max_tokens in request.",
    "content_filter": "The server's content filter withheld the model's reply.",
    "error": "The server failed in the middle of the model's reply.",
}


class _BadReply(Exception):
    """The server took the request, and gave nothing to use. It is asked again."""


class ChatClient:
    """One model on one server. `ServerUser` describes the arguments."""

    def __init__(
        self,
        base_url: str,
        model: str,
        key_variable: str | None,
        timeout: float,
        retries: int,
        request: Mapping[str, Any] | None,
    ) -> None:
        require("A model behind a server", "openai")
        if not isinstance(model, str) or not model.strip():
            raise CurriculumError(f"model must be a model's name on the server, not {model!r}.")
        self.base_url, self.model, self.key_variable = _address(base_url), model, key_variable
        self.request = dict(request or {})
        for name in self.request.keys() & {"model", "messages", "stream"}:
            raise CurriculumError(f"The client sets {name!r} itself. Remove it from request.")
        self.timeout = check_positive("timeout", timeout)
        self.retries = check_count("retries", retries, 0)
        self._key()
        self._has_answered, self._faults_in_a_row = False, 0

    def complete(self, system: str, message: str, read: Callable[[str], Reply]) -> Reply:
        """What ``read`` makes of the model's whole reply. It raises ValueError at a malformed one.

        Raises:
            NoAnswer: If this request failed, and a later one may not.
            CurriculumError: If no later one would fare better.
        """
        messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
        try:
            reply = self._retried(messages, read)
        except NoAnswer as fault:
            self._faults_in_a_row += 1
            if self._faults_in_a_row < MOST_FAULTS_IN_A_ROW:
                raise
            raise CurriculumError(
                f"{self.base_url} has failed {self._faults_in_a_row} times in a row. {fault}"
            ) from None
        self._faults_in_a_row = 0
        return reply

    def _retried(self, messages: list[dict[str, str]], read: Callable[[str], Reply]) -> Reply:
        for _ in range(self.retries + 1):
            try:
                content = self._content(self._post(messages))
            except _BadReply as fault:
                reason = str(fault)
                continue
            try:
                return read(content)
            except ValueError as flaw:
                reason = f"The model's reply was malformed: {flaw}."
        raise NoAnswer(reason)

    def _post(self, messages: list[dict[str, str]]) -> str:
        """The response's body. Until it begins, the OpenAI client does the retrying."""
        import openai

        client = _client(self.base_url, self._key(), self.timeout, self.retries, os.getpid())
        try:
            with client.chat.completions.with_streaming_response.create(
                model=self.model, messages=messages, extra_body=self.request
            ) as response:
                self._has_answered = True
                return self._body(response)
        except openai.APITimeoutError:
            raise NoAnswer(self._too_slow) from None
        except openai.APIConnectionError:
            lost = NoAnswer if self._has_answered else CurriculumError
            raise lost(
                f"Cannot reach {self.base_url}. Check the address, and that the server is running."
            ) from None
        except openai.APIStatusError as error:
            raise self._refusal(error.status_code, error.response.text) from None

    def _body(self, response: Any) -> str:
        # The client's timeout starts again at each byte, and busy servers send blank lines.
        deadline, body = response.http_request.extensions["sent_at"] + self.timeout, ""
        with suppress(Exception):  # The HTTP library's own errors, when the body breaks off.
            for piece in response.iter_text():
                if time.monotonic() > deadline:
                    break
                body += piece
            else:
                return body
        is_late = time.monotonic() > deadline
        raise _BadReply(self._too_slow if is_late else "The connection broke off in a reply.")

    def _content(self, body: str) -> str:
        try:
            parsed = json.loads(body)
            if error := parsed.get("error"):  # A gateway that has already sent status 200.
                status = error.get("code") if isinstance(error, dict) else None
                fault = self._refusal(status if isinstance(status, int) else 500, body)
                raise _BadReply(fault) if isinstance(fault, NoAnswer) else fault
            choice = parsed["choices"][0]
            if reason := _UNFINISHED.get(choice.get("finish_reason")):
                raise _BadReply(reason)
            if choice["message"].get("refusal"):
                raise _BadReply("The model refused to reply.")
            if isinstance(content := choice["message"]["content"], str):
                return content
        except (AttributeError, LookupError, TypeError, json.JSONDecodeError):
            pass
        raise _BadReply("The server's reply was malformed: it holds no message.")

    def _refusal(self, status: int, body: str) -> Exception:
        is_broke, key = _OUT_OF_CREDIT.search(body), self._key()
        if status == 400 and "content_filter" in body:
            return NoAnswer("The server's content filter refused the request.")
        if status == 429 and not is_broke:
            return NoAnswer("The server's rate limit was reached.")
        # Some servers quote the key that they refuse, in whole or in part.
        body = "" if status in (401, 403) else body.replace(key, "***") if key else body
        problem = f"{self.base_url} answered with status {status}. {' '.join(body.split()):.200}"
        fix = _FIXES.get(402 if is_broke else status)
        if not fix and status < 500 and status != 408 and not self._has_answered:
            fix = "Check the model's name and the fields of request."
        return CurriculumError(f"{problem.strip()} {fix}") if fix else NoAnswer(problem.strip())

    @property
    def _too_slow(self) -> str:
        return f"The request timed out after {self.timeout:g} s."

    def _key(self) -> str | None:
        if self.key_variable is None:
            return None
        key = os.environ.get(str(self.key_variable), "").strip()
        # Neither is quoted: what was given as a name may be the key itself.
        if not key:
            raise CurriculumError(
                "key_variable names no environment variable that is set. Put the key in one, and "
                "give the variable's name, not the key."
            )
        if not (key.isascii() and key.isprintable()):
            raise CurriculumError("The key has a character that no key has. Copy it again.")
        return key


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects in a model's reply, from the last to begin to the first.

    >>> list(json_objects('Not {"a": 1}, nor {this}, but {"a": 2}.'))
    [{'a': 2}, {'a': 1}]
    """
    decoder = json.JSONDecoder()
    for start in reversed([index for index, letter in enumerate(text) if letter == "{"]):
        with suppress(ValueError, RecursionError):
            yield decoder.raw_decode(text, start)[0]


def _address(base_url: object) -> str:
    """The address, checked without quoting it, since it may hold a secret."""
    try:
        parts = urlsplit(base_url.strip() if isinstance(base_url, str) else "")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise CurriculumError(
            "Give the server's address with its scheme, like http://localhost:8000/v1."
        )
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise CurriculumError(
            "The server's address must hold no password or query, since addresses get logged. "
            "Put a key in an environment variable, and give its name as key_variable."
        )
    return parts.geturl()


@lru_cache(maxsize=16)
def _client(base_url: str, key: str | None, timeout: float, retries: int, process: int) -> Any:
    """A client that users share. ``process`` keeps a forked worker off its parent's sockets."""
    import openai

    def before_sending(request: Any) -> None:
        # The OpenAI client adds keys, ids and headers from OPENAI_* variables, so none of its
        # headers is kept. A redirect to another server has already lost its Authorization.
        is_trusted = "authorization" in request.headers
        request.headers.clear()
        request.headers.update(
            {
                "Host": request.url.netloc.decode(),
                "User-Agent": "curriculum-gym",
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.read())),
                "X-Stainless-Raw-Response": "stream",  # The client reads this one back.
                **({"Authorization": f"Bearer {key}"} if key and is_trusted else {}),
            }
        )
        request.extensions["sent_at"] = time.monotonic()

    return openai.OpenAI(
        base_url=base_url,
        api_key="unused",
        timeout=timeout,
        max_retries=retries,
        http_client=openai.DefaultHttpxClient(event_hooks={"request": [before_sending]}),
    )
