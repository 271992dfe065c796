import shutil

import numpy as np
import pytest

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.reporting.runs import differing_keys
from curriculum_gym.zoo.reporting.traces import Trace, aligned


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        ([5, 6, 7, 8], [1, 2, 3, 4], "“a” ended above “b” in 100% of all pairs"),
        ([1, 2, 3, 4], [5, 6, 7, 8], "“b” ended above “a” in 100% of all pairs"),
        ([1, 3, 5, 7], [2, 4, 6, 8], "no clear difference between “a” and “b”"),
        ([700, 800, 900], [1, 2], "too few to tell “a” and “b” apart: with 3 and 2 seeds"),
        ([900], [1], "Run at least 4 each"),
        ([500, 500], [500, 500], "Every run of “a” and “b” ended with the same score."),
    ],
)
def test_the_verdict_says_only_what_the_seeds_can_show(analysed, write_arm, ours, theirs, words):
    (comparison,) = analysed(write_arm("a", ours), write_arm("b", theirs)).comparisons
    assert words in comparison.final.text
    assert comparison.final.is_clear == (" above " in words)


def test_more_rivals_need_more_seeds(analysed, write_arm):
    rivals = [write_arm(name, [1, 2, 3, 4]) for name in "bcd"]
    comparisons = analysed(write_arm("a", [5, 6, 7, 8]), *rivals).comparisons
    assert [comparison.final.p_value for comparison in comparisons] == pytest.approx([6 / 70] * 3)
    assert all("Run at least 5 each" in comparison.final.text for comparison in comparisons)


def test_arms_with_other_sets_of_targets_get_no_verdict(analysed, write_arm, files):
    targets = {"a": [1, 2], "same": [2, 1], "other": [1, 3], "fewer": [1]}
    folders = [write_arm(name, [1]) for name in targets]
    for folder, gaps in zip(folders, targets.values(), strict=True):
        files(folder / "seed-0").record(targets=[{"gap": g} for g in gaps], target_count=len(gaps))
    same, other, fewer = analysed(*folders).comparisons
    assert same.improvement.value == 0.5
    assert "sets of target tasks differ" in other.final.text
    assert "they have 2 and 1 target tasks" in fewer.final.text


def test_a_run_that_changed_course_is_an_arm_of_its_own(analysed, write_arm, files):
    folder = write_arm("a", [1, 2, 3])
    start = {"date": "", "command": "", "versions": {"torch": "1"}}
    resumed = start | {"changes": {"steps": [100, 400]}, "versions": {"torch": "2"}}
    files(folder / "seed-1").record(starts=[start, resumed])
    files(folder / "seed-2").record(starts=[start | {"source": "runs/b"}])
    analysis = analysed(folder)
    assert [arm.scores.tolist() for arm in analysis.arms] == [[1], [2], [3]]
    assert "steps until resumed=100" in analysis.arms[1].name
    assert "same version of torch" in analysis.cautions[-1]


def test_the_metric_and_the_reference_can_be_chosen(analysed, write_arm):
    folders = write_arm("alpha", [1]), write_arm("beta", [2])
    analysis = analysed(*folders, metric="discounted_return", reference="beta")
    assert [(arm.name, arm.score.value) for arm in analysis.arms] == [("beta", -2), ("alpha", -1)]
    assert analysis.arms[0].curve.values.tolist() == [0, -0.5, -1, -1.5, -2]
    with pytest.raises(CurriculumError, match="Did you mean 'beta'"):
        analysed(*folders, reference="betta")


def test_arms_scored_on_different_tasks_get_no_verdict(analysed, write_arm):
    analysis = analysed(
        write_arm("a", [5, 6, 7, 8]),
        write_arm("b", [1, 2, 3, 4], target=2.0),
        write_arm("c", [1, 2, 3, 4], env={"id": "Ant-v5"}, steps=9),
    )
    assert [comparison.improvement for comparison in analysis.comparisons] == [None, None]
    assert "g is 10.0 and 2.0" in analysis.comparisons[0].final.text
    assert "the env is Pendulum-v1 and Ant-v5" in analysis.comparisons[1].final.text
    assert any("same training time" in caution for caution in analysis.cautions)


def test_runs_group_by_their_settings_and_not_by_their_folders(analysed, write_arm):
    arms = analysed(
        write_arm("a", [1]),
        write_arm("a", [2], folder="elsewhere", first_seed=7),
        write_arm("a", [3], folder="longer", steps=900),
    ).arms
    assert [(arm.name, arm.scores.tolist()) for arm in arms] == [
        ("a steps=400", [1, 2]),
        ("a steps=900", [3]),
    ]


def test_a_setting_that_is_only_spelt_differently_is_no_difference(analysed, write_arm):
    arms = analysed(
        write_arm("a", [1], curriculum={"path": {"g": [6, 1]}, "pace": 1}),
        write_arm("b", [1], curriculum=[{"path": {"g": [6.0, 1.0]}, "pace": 2}]),
    ).arms
    assert differing_keys([arm.runs[0] for arm in arms]) == ["curriculum.pace"]


def test_runs_that_cannot_count_are_left_out_with_the_reason(analysed, write_arm):
    folder = write_arm("a", [1, 2, 3, np.nan, 5])
    (folder / "seed-1/summary.json").unlink()
    (folder / "seed-2/summary.json").write_text('{"format": 1, "na')
    (folder / "seed-4/summary.json").write_text('{"format": 1, "name": "a", "seed": "x"}')
    shutil.copytree(folder / "seed-0", folder / "seed-5")
    (folder / "seed-6").mkdir()
    (folder / "seed-6/error.txt").write_text("Out of luck.\n")
    analysis = analysed(folder, folder / "seed-0")
    assert analysis.arms[0].scores.tolist() == [1]
    words = ["not finished", "summary.json", "no final return", "seed", "repeats", "Out of luck"]
    for (_, reason), expected in zip(analysis.left_out, words, strict=True):
        assert expected in reason
    assert "6 of 7 runs" in analysis.cautions[0]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("summary.json", '"done"'),
        ("summary.json", "[" * 100_000),
        ("summary.json", '{"format": 1, "name": "a", "seed": 0, "eval_return": 1, "steps": 1e300}'),
        ("config.yaml", "- 1"),
        ("run.json", '{"format": 1, "targets": 3}'),
        ("run.json", '{"format": 99}'),
        ("evaluations.csv", "steps;return\n10;1,5\n"),
        ("progress.csv", "\0" * 30),
        ("scores.csv", "set\nmap\n"),
        ("taught.csv", "steps,return,success,length\n1\n1,2,3,4\n"),
    ],
    ids=lambda text: text[:14].replace("\0", "0"),
)
def test_a_damaged_run_is_left_out_by_the_name_of_its_file(analysed, write_arm, file, text):
    folder = write_arm("a", [1, 2])
    (folder / "seed-0" / file).write_text(text)
    analysis = analysed(folder)
    assert analysis.arms[0].scores.tolist() == [2]
    ((path, reason),) = analysis.left_out
    assert path.name == "seed-0"
    assert file in reason


def test_seeds_are_aligned_only_where_all_have_data():
    traces = [Trace(*np.array(t, float)) for t in ([[0, 10], [0, 1]], [[2, 4, 20], [5, 6, 6]])]
    steps, values = aligned(traces)
    assert steps.tolist() == [2, 4, 10]
    np.testing.assert_allclose(values, [[0.2, 5], [0.4, 6], [1, 6]])
