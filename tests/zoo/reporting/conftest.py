import json

import numpy as np
import pytest
import yaml

from curriculum_gym.zoo.reporting.analysis import analyse
from curriculum_gym.zoo.reporting.history import read_history
from curriculum_gym.zoo.reporting.runs import find_run_folders, read_arms
from curriculum_gym.zoo.storage.csv_files import as_csv
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.task_tables import scores_header, taught_header


class Files:
    """Writes the files of one run by hand."""

    def __init__(self, path):
        self.path, self.folder = path, RunFolder(path)

    def history(self):
        return read_history(self.folder)

    def columns(self, file, columns):
        (self.path / file).write_text(
            as_csv([columns, *zip(*columns.values(), strict=True)]), encoding="utf-8"
        )
        return self

    def progress(self, steps, **logged):
        logged = {key.replace("__", "/"): values for key, values in logged.items()}
        return self.columns("progress.csv", {"time/total_timesteps": steps} | logged)

    def record(self, **record):
        (self.path / "run.json").write_text(json.dumps({"format": 1} | record))
        return self

    def summary(self, **changes):
        file = self.path / "summary.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))
        return self

    def taught(self, names, rows):
        """Each row is the timestep and the task."""
        rows = [(*row, 0, None, 9) for row in rows]
        (self.path / "taught.csv").write_text(as_csv([taught_header(names), *rows]))
        return self

    def scores(self, names, rows):
        """Each row is the set, the timestep, the task, the return and the success."""
        rows = [(*row, 9, 1) for row in rows]
        (self.path / "scores.csv").write_text(as_csv([scores_header(names), *rows]))
        return self

    def journey(self):
        """An agent that masters ever wider gaps in ever stronger wind, and forgets the first."""
        names = ["gap", "wind"]
        grid = [(gap, wind) for gap in (0, 1, 2) for wind in (0, 2, 4, 6)]
        rows = [
            ("map", steps, gap, wind, steps / 100 - gap - wind, float(gap + wind < steps / 50))
            for steps in (0, 200, 400)
            for gap, wind in grid
        ]
        rows += [("earlier", 100 * i, 0, 0, score, 1) for i, score in enumerate([1, 5, 2, 3])]
        noise = np.random.default_rng(0).normal(0, 0.1, 80)
        self.taught(names, [(5 * i, i / 40 + off, i / 16) for i, off in enumerate(noise, 1)])
        self.progress([200, 400], curriculum__scale_gap=[0.5, 0.5], curriculum__scale_wind=[2, 2])
        start = {"date": "2030-05-06T07:08:09Z", "command": "curriculum-gym train", "versions": {}}
        self.record(teachers=[names], targets=[{"gap": 2, "wind": 5}], starts=[start])
        return self.scores(names, rows)


@pytest.fixture
def files(tmp_path):
    return lambda path=tmp_path: Files(path)


@pytest.fixture
def analysed():
    def analysed(*folders, metric="return", **options):
        return analyse(*read_arms(find_run_folders(folders), metric), metric, **options)

    return analysed


@pytest.fixture
def write_arm(tmp_path):
    """Write a finished run for each score, whose return climbs evenly from 0 to that score."""

    def write(name, scores, folder=None, target=10.0, held=(), first_seed=0, **config):
        for seed, score in enumerate(scores, first_seed):
            run = tmp_path / "runs" / (folder or name) / f"seed-{seed}"
            run.mkdir(parents=True)
            preset = {"format": 1, "name": name, "seed": seed, "steps": 400, "versions": {}}
            preset |= {"env": {"id": "Pendulum-v1"}, "algorithm": {"type": "PPO"}} | config
            (run / "config.yaml").write_text(yaml.safe_dump(preset))
            (run / "evaluations.csv").write_text(
                "steps,return,return_std,discounted_return,length,success\n"
                + "".join(f"{100 * i},{score * i / 4},1,{-score * i / 4},9,\n" for i in range(5))
            )
            (run / "progress.csv").write_text(
                "time/total_timesteps,curriculum/g,curriculum/held_by,curriculum/my_part\n"
                + "".join(f"{100 * i},{2 * i + seed},{int(i in held)},1\n" for i in range(1, 5))
            )
            summary = {"format": 1, "name": name, "seed": seed, "steps": 400, "seconds": 1.5}
            summary |= {"target": {"g": target}, "eval_return": score, "eval_success": None}
            summary |= {"eval_discounted_return": -score}
            (run / "summary.json").write_text(json.dumps(summary))
        return run.parent

    return write
