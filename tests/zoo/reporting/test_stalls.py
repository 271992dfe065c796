import shlex

import pytest

from curriculum_gym.zoo.comparing.baselines import baseline_curricula
from curriculum_gym.zoo.reporting.csv_files import csv_files
from curriculum_gym.zoo.reporting.stalls import finishes

GATED = {"curriculum": {"gates": [{"type": "EntropyGate"}, {"type": "SuccessGate"}]}}


def test_a_stall_is_told_by_the_middle_run_that_stalled(analysed, write_arm, files):
    folder = write_arm("a", [9, 3, 1, 2], folder="my runs")
    files(folder / "seed-0").summary(reached_target=True)
    for seed in (1, 2, 3):
        stall = {"stopped_at": {"g": seed}, "obstacle": f"Wall {seed} held it."}
        files(folder / f"seed-{seed}").summary(reached_target=False, **stall)
    (stall,) = analysed(folder).stalls
    assert finishes(analysed(folder).arms[0]) == [True, False, False, False]
    assert "in 3 of 4 runs. Seed 3: Wall 3 held it." in stall.text
    run = str(folder / "seed-3")
    assert [shlex.split(command)[2:] for command in stall.remedies.values()] == [
        [run, "--resume", "--steps", "800"],
        ["PRESET", "--from", run],
    ]


@pytest.mark.parametrize(
    ("rate", "advice"),
    [(0.58, ["curriculum.gates.1.threshold=0.5"]), (0.02, []), (0.9, [])],
)
def test_a_gate_is_eased_to_what_the_agent_achieves(analysed, write_arm, files, rate, advice):
    folder = write_arm("a", [1], **GATED)
    logged = {"curriculum__success_rate": [rate], "curriculum__success_threshold": [0.8]}
    files(folder / "seed-0").progress([400], **logged).summary(reached_target=False)
    commands = analysed(folder).stalls[0].remedies.values()
    assert [command.split()[-1] for command in commands if "--set" in command] == advice


def test_an_older_run_is_judged_by_its_slowest_curriculum(analysed, write_arm, files):
    folder = write_arm("a", [1, 2, 3])
    for seed, last in enumerate([0.4, 1.0]):
        files(folder / f"seed-{seed}").progress(
            [1, 2],
            curriculum__g=[2, 4],
            curriculum_1__progress=[0, 1],
            curriculum_2__progress=[0, last],
            curriculum_2__held_by=[0, 1],
        )
    (stall,) = analysed(folder).stalls
    assert "1 of 2 runs. Seed 0: A gate held it 40% of the way. It ended at g=4." in stall.text


def test_nothing_is_claimed_of_a_teacher_that_does_not_tell(analysed, write_arm):
    assert finishes(analysed(write_arm("a", [1])).arms[0]) == []


def test_an_arm_with_no_curriculum_neither_finishes_one_nor_forgets(analysed, write_arm, files):
    given = {"path": {"type": "Line", "gap": [0, 2], "wind": [0, 5]}, "pace": "Constant"}
    folders = [
        write_arm(name, [1], curriculum=specs) for name, specs in baseline_curricula(given).items()
    ]
    for folder in folders:
        files(folder / "seed-0").journey().summary(reached_target=True)
    rows = {row["arm"]: row for row in csv_files(analysed(*folders))["arms"]}
    assert len(rows) == 4
    assert [name for name, row in rows.items() if row["seeds_at_target"]] == ["linear"]
    assert [name for name, row in rows.items() if row["arrival"]] == ["linear"]
    assert [name for name, row in rows.items() if row["largest_drop"] > 0] == ["linear"]


def test_a_choice_is_told_by_its_name(analysed, write_arm, files):
    terrain = {"name": "terrain", "low": 0, "high": 1, "default": 0, "integer": True}
    run = files(write_arm("a", [1]) / "seed-0")
    run.record(parameters=[terrain | {"choices": ["flat", "stairs"]}])
    for value, words in [(1, "terrain=stairs"), (7, "terrain=7")]:
        run.summary(reached_target=False, stopped_at={"terrain": value})
        assert words in analysed(run.path).stalls[0].text
