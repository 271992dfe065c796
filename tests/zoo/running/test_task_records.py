"""What a run keeps of the tasks that it taught and scored, and what ``eval`` adds."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from curriculum_gym.callbacks.episodes import EVALUATION_SEED
from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.evaluating import probes
from curriculum_gym.zoo.reporting.run_plot import plot_run
from curriculum_gym.zoo.running import checkpointer, taught, training
from curriculum_gym.zoo.running.interruption import Interrupted
from curriculum_gym.zoo.storage.model_files import saved_attribute

FINISHED = Path(__file__).parents[2] / "fixtures" / "format-1" / "finished"


def assert_true_to_the_env(table):
    assert table.returns == pytest.approx(2 * table.tasks["height"] + 20 * table.tasks["length"])
    assert np.array_equal(table.successes, table.tasks["height"] <= 2)
    assert set(table.lengths) == {2}


def test_the_log_holds_the_tasks_that_ran_and_not_the_frontier(ledge):
    uniform = "curriculum={path: {type: Line, height: [0, 4]}, sampler: {type: Uniform, bins: 5}}"
    train("ledge.yaml", out="run", overrides=[uniform, "env.wrappers=[NormalizeReward]"])
    log = ledge.taught()
    assert set(ledge.progress()["curriculum/height"]) == {4}
    assert set(log.tasks["height"]) == {0, 1, 2, 3, 4}
    assert log.steps.tolist() == list(range(2, 401, 2))
    assert_true_to_the_env(log)


def test_the_log_is_bounded_and_even_and_is_wound_back_with_the_scores(ledge, monkeypatch):
    monkeypatch.setattr(taught, "MAX_ROWS", 30)
    on_step = checkpointer.Checkpointer._on_step

    def stop(callback):
        if callback.num_timesteps == 150:
            signal.raise_signal(signal.SIGTERM)
        return on_step(callback)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(checkpointer.Checkpointer, "_on_step", stop)
        train("ledge.yaml", out="run", overrides=["eval.probes=true"])
    for name in ("taught.csv", "scores.csv"):
        with (ledge.path / name).open("a") as file:
            file.write("what a killed process wrote after the checkpoint")
    train("run", resume=True)
    assert ledge.taught().steps.tolist() == list(range(2, 401, 16))
    assert ledge.scores()["map"].steps.tolist() == [0] * 100 + [200] * 100 + [400] * 100


def test_the_map_and_the_earlier_tasks_are_scored_through_training(ledge):
    train("ledge.yaml", out="run", overrides=["eval.probes=true", "eval.every=100"])
    scores = ledge.scores()
    assert scores.keys() == {"map", "earlier"}
    for table in scores.values():
        assert_true_to_the_env(table)
    assert np.unique(scores["map"].tasks["length"]) == pytest.approx(np.linspace(1, 4, 10))
    earlier = scores["earlier"]
    heights = [earlier.tasks["height"][earlier.steps == step].tolist() for step in (0, 100, 400)]
    assert heights == [[1], [1, 2], [1, 2, 3]]
    record = ledge.record()
    assert (record.targets, record.teachers) == (
        [{"height": 4, "length": 4}],
        [["height", "length"]],
    )


def test_by_default_the_extra_scores_keep_to_their_allowance_and_change_nothing(ledge):
    long = ["steps=3000", "eval.every=300", "checkpoint_every=1e6", "eval.deterministic=false"]
    long += ["env.n_envs=30", "algorithm.n_steps=10", "algorithm.batch_size=300"]
    train("ledge.yaml", out="plain", overrides=[*long, "eval.probes=false"])
    train("ledge.yaml", out="run", overrides=long)
    for table in ledge.scores().values():
        assert table.lengths @ table.episodes / 2 <= 2 * probes.ALLOWANCE * 3000
        assert table.steps.max() == 3000
    assert np.unique(ledge.scores()["earlier"].steps).size > 2
    assert len(ledge.scores()) == 2 and not Path("plain/scores.csv").exists()
    for name in ("taught.csv", "evaluations.csv"):
        assert Path("plain", name).read_text() == Path("run", name).read_text()


def test_the_levels_that_an_env_draws_are_no_axis_of_the_map(ledge):
    train("ledge.yaml", out="run", steps=100, overrides=["eval.probes=true", "env.wrapper.seeds=9"])
    assert ledge.scores()["map"].tasks.keys() == {"height", "length"}
    assert len(set(ledge.taught().tasks["seed"])) > 1


def test_the_pictures_reach_tensorboard(ledge, monkeypatch):
    monkeypatch.setattr(training, "plot_run", plot_run)
    train("ledge.yaml", out="run", steps=100, overrides=["eval.probes=true", "env.wrapper.seeds=9"])
    events = EventAccumulator("run/tensorboard").Reload()
    assert [image.step for image in events.Images("pictures/map")] == [0, 100]
    assert events.Images("pictures/training")[0].width > 500


def test_an_env_that_cannot_run_the_default_map_still_trains(ledge):
    with pytest.warns(CurriculumWarning, match="no such ledge"):
        summary = train(
            "ledge.yaml", out="run", overrides=["env.kwargs.fault=corner", "eval.probes=true"]
        )
    assert summary["eval_return"] == 88


def test_a_presets_sets_are_scored_and_their_file_is_kept(ledge, cli):
    Path("low.csv").write_text("height,length\n1,0\n3,0\n")
    train("ledge.yaml", out="run", steps=100, overrides=["eval.sets.low.file=low.csv"])
    assert json.loads(cli("eval", "run", "--on", "low.csv", "--json"))["eval_return"] == 4
    Path("low.csv").unlink()
    assert (ledge.summary()["eval_low_return"], ledge.summary()["eval_low_success"]) == (4, 0.5)
    assert ledge.scores()["low"].returns.tolist() == [2, 6, 2, 6]
    results = json.loads(cli("eval", "run", "--on", "low", "--json"))
    assert [(row["task"]["height"], row["return"]) for row in results["tasks"]] == [(1, 2), (3, 6)]
    assert "Choose from: low" in cli("eval", "run", "--on", "high", status=2)


def test_a_run_with_several_targets_is_judged_on_all(ledge, cli):
    Path("both_ends.py").write_text(
        """
import curriculum_gym as cg

class BothEnds(cg.Teacher):
    names, targets = ("height",), [{"height": 1}, {"height": 5}]
    def update(self, feedback):
        pass
    def mix(self):
        return cg.Mix(self.targets, [0.5, 0.5])
"""
    )
    namesakes = "eval.sets={worst: [{height: 9}], discounted: [{height: 9}]}"
    overrides = ["curriculum={type: both_ends.BothEnds}", "eval.gamma=1", namesakes]
    summary = train("ledge.yaml", out="run", steps=100, overrides=overrides)
    assert summary["eval_discounted_return"] == 6
    assert (summary["target"], summary["target_count"]) == ({"length": 0}, 2)
    assert (summary["best_model_return"], summary["eval_success"]) == (6, 0.5)
    assert (summary["eval_worst_return"], summary["eval_worst_success"]) == (2, 0)
    assert set(ledge.evaluations()["worst_return"]) == {2}
    assert summary["reached_target"]
    assert_true_to_the_env(ledge.scores()["target"])
    assert json.loads(cli("eval", "run", "--json"))["eval_return"] == 6
    cli("eval", "run", "--grid", "height=0:4:3")
    assert " 6/6 episodes" in cli.output.err


def test_a_grid_is_scored_and_drawn(ledge, cli):
    train("ledge.yaml", out="run", steps=100)
    cli("eval", "run", "--grid", "height=0:4:20", "--grid", "length = 1, 2, 3")
    columns = ledge.map()
    assert list(columns) == ["height", "length", "return", "success"]
    assert columns["height"] == pytest.approx(np.repeat(np.linspace(0, 4, 20), 3))
    assert columns["return"] == pytest.approx(2 * columns["height"] + 20 * columns["length"])
    assert np.array_equal(columns["success"], columns["height"] <= 2)
    about = {"format": 1, "model": "model.zip", "steps": 100, "episodes": 2, "fixed": {}}
    assert json.loads((ledge.path / "map.json").read_text()) == about
    assert (ledge.path / "map.png").read_bytes().startswith(b"\x89PNG")
    for flags, message in (
        (["--grid", "hight=1,2"], "Choose from: height, length"),
        (["--grid", "height=0:1:200", "--grid", "length=0:1:200"], "limit is 10,000"),
        (["--grid", "height=1", "--grid", "height=2"], "twice"),
        (["--grid", "height=1", "--held-out", "5"], "Keep one"),
        (["--grid", "height=1,2", "--out", "ledge.yaml"], "Cannot write to ledge.yaml"),
    ):
        assert message in cli("eval", "run", *flags, status=2)


def test_a_swinging_pendulum_is_scored_alike_by_the_run_its_maps_and_eval(cli, tmp_path, no_plot):
    (tmp_path / "swing.yaml").write_text(
        """
env:
  id: Pendulum-v1
  kwargs: {max_episode_steps: 3}
  wrapper: {attributes: {g: [1, 12], m: [1, 2]}}
  wrappers: [NormalizeObservation]
  n_envs: 2
algorithm: {type: PPO, n_steps: 16, batch_size: 32, n_epochs: 1, learning_rate: 0.1}
curriculum: {type: Randomize, g: [1, 12], target: {g: 7}}
steps: 32
eval: {episodes: 8, probes: true}
"""
    )
    run = RunFolder(tmp_path / "run")
    train(tmp_path / "swing.yaml", out=run.path)
    seen = saved_attribute(run.path / "model.zip", "observation_statistics")["count"]
    score = train(run.path, resume=True, steps=64)["eval_return"]
    assert saved_attribute(run.path / "model.zip", "observation_statistics")["count"] > 1.5 * seen

    def evaluate(*flags):
        return json.loads(cli("eval", run.path, "--json", *flags))

    cells = run.scores()["map"]
    assert cells.returns[cells.tasks["g"] == 7][-1] == pytest.approx(score)
    assert cells.episodes.min() == 3
    assert evaluate()["eval_return"] == pytest.approx(score, rel=1e-6)
    assert evaluate("--grid", "g=2,7")["tasks"][1]["return"] == pytest.approx(score, rel=1e-6)
    assert json.loads((run.path / "map.json").read_text())["fixed"] == {"m": 1}
    selecting = evaluate("--best", "--seed", EVALUATION_SEED)["eval_return"]
    assert selecting == pytest.approx(run.evaluations()["return"][1:].max(), rel=1e-6)
    fair = run.summary()["best_model_return"]
    assert evaluate("--best")["eval_return"] == pytest.approx(fair, rel=1e-6)
    assert fair != pytest.approx(selecting)


def test_a_run_of_the_first_release_takes_a_grid_and_held_out_seeds(cli, tmp_path):
    def evaluate(*flags):
        return json.loads(cli("eval", FINISHED, "--json", *flags))

    alone = evaluate("--task", "g=3", "--episodes", "2")
    swept = evaluate("--grid", "g=3,9", "--episodes", "2", "--out", tmp_path)
    assert swept["tasks"][0]["return"] == pytest.approx(alone["eval_return"])
    assert (tmp_path / "map.csv").read_text().startswith("g,return,success\n3.0,")
    unseen = evaluate("--task", "g=3", "--held-out", "2")
    assert unseen["task"] == {"g": 3} and unseen["eval_return"] != alone["eval_return"]
    assert cli.output.err.count("Importing") == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("summary.json", '"done"'),
        ("summary.json", "[" * 100_000),
        ("run.json", '{"format": 1, "targets": 3}'),
        ("evaluations.csv", "steps;return\n10;1,5\n"),
        ("progress.csv", "\0" * 30),
        ("taught.csv", "steps,return,success,length\n1,2\n3,4,1,2\n"),
    ],
    ids=["text", "deep", "record", "semicolons", "zeros", "ragged"],
)
def test_a_damaged_file_is_refused_by_name(ledge, name, text):
    ledge.path.mkdir()
    (ledge.path / name).write_text(text)
    with pytest.raises(CurriculumError, match=name):
        getattr(ledge, Path(name).stem.replace("run", "record"))()
