"""Let a small model behind ``transformers serve`` play the user, on loopback.

    pip install 'transformers[serving]'
    python -m benchmarks.chat.server [--draw]

This checks the client against a real server. The model is far too small for the part.
"""

import os
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks._study import Study, main
from curriculum_gym import CurriculumError, CurriculumWarning
from curriculum_gym.language import model_folder
from curriculum_gym.language.chat import EmotionalChat, ServerUser, step_all

STUDY = Study("chat/server")
MODEL, ENVS = "HuggingFaceTB/SmolLM2-135M-Instruct", 4
REPLY = "That sounds really hard. What happened?"


@contextmanager
def serving(model: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--device", "cpu"]
    command += ["--dtype", "float32", "--default-seed", "0", "--host", "127.0.0.1"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen([*command, "--port", str(port)], env=offline) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(1)
            else:
                sys.exit("transformers serve did not start.")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


class Overheard(ServerUser):
    def _read(self, content: str, code: str) -> Any:
        STUDY.record({"content": " ".join(content.split())}, "replies.csv")
        return super()._read(content, code)


def first_turn(case: str, envs: int, address: str, model: str, **settings: Any) -> None:
    settings = {"timeout": 900, "retries": 1, "request": {"max_tokens": 80}} | settings
    chats = [EmotionalChat(Overheard(address, model, **settings)) for _ in range(envs)]
    for seed, chat in enumerate(chats):
        chat.reset(seed=seed)
    try:
        outcomes = [
            f"{'Truncated' if truncated else 'Answered'}, with reward {reward:g}. "
            + info.get("fault", "")
            for _, reward, _, truncated, info in step_all(chats, [REPLY] * envs)
        ]
    except CurriculumError as error:
        outcomes = [f"Refused. {error}".replace(address, "ADDRESS").replace(model, "MODEL")]
    for outcome in outcomes:
        STUDY.record({"case": case, "outcome": outcome.strip()})


def run() -> None:
    warnings.simplefilter("ignore", CurriculumWarning)
    model_folder(MODEL)
    with serving(MODEL) as address:
        first_turn(f"{ENVS} envs at once", ENVS, address, MODEL)
        first_turn("An address without /v1", 1, address.removesuffix("/v1"), MODEL)
        first_turn("A timeout of 0.05 s", 1, address, MODEL, timeout=0.05, retries=0)


def draw() -> None:
    rows = [(row["case"], row["outcome"]) for row in STUDY.rows()]
    table = [[*row, rows.count(row)] for row in dict.fromkeys(rows)]
    STUDY.write_table(["Case", "First turn", "Envs"], table)


if __name__ == "__main__":
    main(__doc__, run, draw, unless_exists=STUDY.folder / "runs.csv")
