"""Two processes under accelerate, which meet through a file and talk on loopback.

A batch is 3 prompts × 4 completions, so each process scores half of the middle group.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import curriculum_gym as cg
from curriculum_gym.language import FormatMonitor, PromptCurriculum, PromptSelector, ladder


class Wayward(cg.Teacher):
    """Counts successes, and offers other lengths in each process."""

    names, targets, state = ("length",), ({"length": 12},), ("successes",)
    successes = 0

    def __init__(self, rank):
        self.rank, self.heard = rank, []

    def update(self, feedback):
        self.heard.append([one.total_reward for one in feedback.episodes])
        self.successes += sum(one.success for one in feedback.episodes)

    def mix(self):
        return cg.Mix([{"length": 1 + self.successes // 6 + 6 * self.rank}], [1.0])


def train(model, folder, rank, make=ladder.make, resume=None, prompts=None):
    from trl import GRPOTrainer

    teacher, seen = Wayward(rank), []

    def reward(prompts, **_):
        seen.append(prompts)
        return [float(rank)] * len(prompts)

    prompts = prompts or PromptCurriculum(teacher, parameters=[ladder.LENGTH], make=make)
    monitor = FormatMonitor({"first": lambda _: rank == 0, "second": lambda _: True}, bonus=1.0)
    settings = {"per_device_train_batch_size": 6, "num_generations": 4, "max_completion_length": 2}
    saving = {"save_strategy": "steps", "save_steps": 2, "max_steps": 4, "logging_steps": 1}
    config = ladder.config(folder, beta=0.0, **settings, **saving)
    watched = monitor.watch(prompts.watch(reward))
    trainer = GRPOTrainer(model, watched, config, prompts.dataset, callbacks=[prompts.callback])
    trainer.train(resume)
    logs = trainer.state.log_history[0]
    return {"seen": seen, "heard": teacher.heard, "successes": teacher.successes, "logs": logs}


def work(model, folder):
    from torch import distributed

    rank = distributed.get_rank()
    report = {"whole": train(model, folder, rank)}
    distributed.barrier()
    report["resumed"] = train(model, f"{folder}/again", rank, resume=f"{folder}/checkpoint-2")
    own = np.random.default_rng(rank)
    report["wayward"] = train(model, folder, rank, lambda *_: ladder.make({"length": 12}, own))
    selecting = PromptCurriculum(PromptSelector(), data=[{"prompt": f"{n}="} for n in range(30)])
    train(model, folder, rank, prompts=selecting)
    report["selector"] = selecting.teachers[0].state_dict()["values"]
    Path(folder, f"{rank}.json").write_text(json.dumps(report))


@pytest.mark.skipif(sys.platform != "linux", reason="accelerate's launcher forks, and names 'lo'")
def test_two_processes_follow_one_teacher(tiny_model, tmp_path):
    command = [sys.executable, __file__, tiny_model, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))

    for report in (first, second):
        assert report["whole"]["heard"] == [[0] * 6 + [1] * 6] * 4
        assert report["whole"]["logs"]["curriculum/tied_groups"] == pytest.approx(2 / 3)
        assert report["whole"]["logs"]["formats/entropy"] == pytest.approx(np.log(2))
        assert report["whole"]["logs"]["reward"] == 0.5 + 0.5  # and the bonus
        assert report["resumed"]["seen"] == report["whole"]["seen"][2:]
        assert report["resumed"]["successes"] == 24

    batches = [a + b for a, b in zip(first["whole"]["seen"], second["whole"]["seen"], strict=True)]
    for batch, length in zip(batches, [1, 1, 2, 3], strict=True):
        assert batch == [prompt for prompt in batch[::4] for _ in range(4)]
        assert {len(prompt.strip("_=")) for prompt in batch} == {length}
    assert len(set(batches[-1])) == 3
    assert first["selector"] == second["selector"]
    assert sorted(first["selector"]["visits"]["items"]) == [0] * 18 + [1] * 12
    # The middle group is one prompt even if make has a source of chance of its own.
    assert first["wayward"]["seen"][0][-1] == second["wayward"]["seen"][0][0]


if __name__ == "__main__":
    from accelerate import debug_launcher
    from trl import GRPOTrainer  # noqa: F401 (imported once, before the fork)

    debug_launcher(work, tuple(sys.argv[1:]), num_processes=2)
