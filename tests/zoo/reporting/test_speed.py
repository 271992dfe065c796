import math

import pytest

from curriculum_gym.zoo.reporting.arm_tables import final_table, speed_table


def texts(table):
    return [[" ".join(cell).strip() for cell in row] for row in zip(*table.values(), strict=True)]


def test_the_tables_give_the_final_score_and_the_speed(analysed, write_arm):
    folders = write_arm("a", [4, 40, 80, 400]), write_arm("b", [8, 60])
    analysis = analysed(*folders, threshold=70)
    ours, theirs = texts(final_table(analysis))
    assert ours[1].startswith("60 [")
    assert theirs == ["b", "34", "too few seeds", "2"]
    assert list(speed_table(analysis))[2] == "Steps to 70"
    ours, theirs = texts(speed_table(analysis))
    assert ours[1].startswith("30 [")
    assert ours[2:] == ["400 [100, not reached]", "2 of 4"]
    assert theirs == ["b", "17", "not reached", "0 of 2"]
    assert analysed(*folders).threshold == pytest.approx(0.8 * 60)


def test_an_arm_that_ends_level_can_still_be_faster(analysed, write_arm, files):
    quick, slow = write_arm("quick", [8, 9, 10, 11]), write_arm("slow", [8, 9, 10, 11])
    for seed in range(4):
        curve = {"steps": [0, 100, 400], "return": [0, 8 + seed, 8 + seed]}
        files(quick / f"seed-{seed}").columns("evaluations.csv", curve)
    ((_, final, _, speed),) = analysed(quick, slow).comparisons
    assert not final.is_clear
    # The curve is at its final height for 3/4 of the time, and at half of it for the rest.
    assert "faster than “slow”: its area under the curve is 8.312 against 4.75" in speed.text
    assert speed.p_value == pytest.approx(2 / 70)
    assert "learnt more slowly" in analysed(slow, quick).comparisons[0].speed.text
    assert analysed(slow, quick).headline.title.startswith("“quick” learnt faster than “slow”")


def test_areas_are_compared_over_the_steps_that_all_runs_cover(analysed, write_arm, files):
    longer = write_arm("longer", [8])
    files(longer / "seed-0").columns("evaluations.csv", {"steps": [100, 900], "return": [0, 8]})
    arms = analysed(longer, write_arm("a", [4])).arms
    assert [arm.area.value for arm in arms] == [1.5, 2.5]


@pytest.mark.parametrize("returns", [[0], [0, 0], [3, 0, 3], [5, 2]])
def test_a_run_that_never_gained_has_no_steps_to_a_threshold(analysed, write_arm, files, returns):
    folder = write_arm("a", [returns[-1]])
    curve = {"steps": [2048 * (i + 1) for i in range(len(returns))], "return": returns}
    files(folder / "seed-0").columns("evaluations.csv", curve)
    analysis = analysed(folder)
    assert analysis.threshold is None
    assert "--threshold" in analysis.cautions[-1]
    assert analysed(folder, threshold=7).arms[0].timing(7)[0].value == math.inf


def test_a_run_without_a_curve_is_not_said_to_have_missed_the_threshold(analysed, write_arm):
    folder = write_arm("a", [4, 4])
    (folder / "seed-0/evaluations.csv").unlink()
    analysis = analysed(folder, threshold=2)
    assert texts(speed_table(analysis)) == [["a", "2", "200", "1 of 1"]]
    assert "1 of 2 runs have no evaluations" in analysis.cautions[0]
