import io

import pytest
from rich.console import Console

from curriculum_gym.zoo.reporting.arm_tables import final_table, speed_table
from curriculum_gym.zoo.reporting.terminal import print_report

LOW, MIDDLE, HIGH = [1, 2, 3, 4, 5], [11, 12, 13, 14, 15], [21, 22, 23, 24, 25]
MIXED = [0, 6, 12.5, 26, 27]


@pytest.mark.parametrize(
    ("arms", "title", "words"),
    [
        ([HIGH, LOW, MIDDLE], "“a” won", "“c” was the best of 2 rivals"),
        ([LOW, HIGH], "“b” won", "The lead is 20 (95% interval: "),
        ([MIDDLE, LOW, HIGH], "“c” beat “a”", "“a” clearly beat 1 of its 2 rivals"),
        ([MIDDLE, LOW, MIXED], "No clear winner between “c” and “a”", "The lead is 1.833."),
        ([[1, 2], [8, 9]], "“b” is ahead of “a”, but on too few seeds to tell", "The lead is 7."),
        ([[500], [500]], "“a” and “b” ended level", "the same score"),
        ([[3, 5]], "“a” ended with a return of 4 on the target", "between 3 and 5"),
    ],
)
def test_the_headline_claims_what_the_seeds_show(analysed, write_arm, arms, title, words):
    headline = analysed(*map(write_arm, "abc", arms)).headline
    assert headline.title == title
    assert words in " ".join(headline.paragraphs)
    assert headline.is_clear == (" won" in title or " beat " in title)


def test_the_headline_gives_the_success_rates(analysed, write_arm, files):
    folders = write_arm("a", [9]), write_arm("b", [2])
    for folder, rate in zip(folders, [0.9, 0.25], strict=True):
        files(folder / "seed-0").summary(eval_success=rate)
    text = analysed(*folders).headline.paragraphs[0]
    assert "9 on the target, and succeeded in 90% of episodes" in text
    assert "2 on the target, and succeeded in 25% of episodes" in text
    assert "65 percentage points" in analysed(*folders, metric="success").headline.paragraphs[0]


@pytest.mark.parametrize(
    ("losses", "title"),
    [
        ([1, 1, 1], "The arms came out identical"),
        ([1, 1, 2], "“a” and “b” ended level"),
        ([1, 2, 3], "“a” and “b” ended level"),
    ],
)
def test_arms_are_identical_only_if_they_trained_alike(analysed, write_arm, files, losses, title):
    folders = [write_arm(name, [4, 7]) for name in "abc"]
    for folder, loss in zip(folders, losses, strict=True):
        for seed in (0, 1):
            files(folder / f"seed-{seed}").progress([400], train__loss=[loss + seed]).summary(
                reached_target=False
            )
    analysis = analysed(*folders)
    text = " ".join([*analysis.headline.paragraphs, *analysis.cautions])
    assert analysis.headline.title == title
    assert ("curriculum-gym knobs Pendulum-v1" in text) == (losses[2] == 1)
    assert bool(analysis.stalls) == (losses[2] != 1)
    assert ("Run at least" in text) == (losses[1] != 1)


def test_arms_can_be_ranked_by_the_worst_tenth_of_their_targets(analysed, write_arm, files):
    folders = write_arm("uneven", [9]), write_arm("even", [7])
    for folder, worst in zip(folders, [-5, 6], strict=True):
        run = files(folder / "seed-0").summary(eval_worst_return=worst).record(target_count=20)
        run.columns(
            "evaluations.csv", {"steps": [0, 9], "return": [0, 1], "worst_return": [0, worst]}
        )
    by_mean, by_worst = (analysed(*folders, metric=name) for name in ("return", "worst_return"))
    assert by_mean.headline.title.startswith("“uneven” is ahead")
    assert [cell.text for cell in final_table(by_mean)["Worst tenth"]] == ["-5", "6"]
    assert by_worst.headline.title.startswith("“even” is ahead")
    assert [arm.area.value for arm in by_worst.arms] == [-2.5, 3]


def test_each_arm_takes_one_line_of_a_table_in_80_columns(analysed, write_arm, files):
    name = "a-preset-with-a-long-name"
    names = [name, f"{name} (target only)", f"{name} (linear)"]
    folders = [write_arm(one, [-1e4 * i - s for s in LOW]) for i, one in enumerate(names)]
    for run in folders[0].iterdir():
        files(run).summary(eval_success=0.5, reached_target=True)
    analysis, file = analysed(*folders, threshold=-1), io.StringIO()
    tables = [final_table(analysis), speed_table(analysis)]
    print_report(Console(file=file, width=80), analysis.headline, tables, [])
    rows = [line.split() for line in file.getvalue().splitlines()]
    assert [name, "-3", "50%", "–", "5", "5", "of", "5"] in rows
    assert ["target", "only", "-10,003", "–", "worse", "5", "–"] in rows


@pytest.mark.parametrize(
    ("needed", "reached", "is_said"),
    [([0, 0, 1], True, True), ([0, 1, 1], True, False), ([0, 0, 0], False, False)],
)
def test_it_says_when_no_curriculum_was_needed(
    analysed, write_arm, files, needed, reached, is_said
):
    folder = write_arm("a", [1, 2, 3])
    for seed, flag in enumerate(needed):
        run = files(folder / f"seed-{seed}").summary(reached_target=reached)
        run.progress([1, 400], curriculum__needed_curriculum=[0, flag])
    last = analysed(folder).headline.paragraphs[-1]
    assert ("needs no curriculum" in last) == is_said == ("in 2 of 3 runs of “a”" in last)


@pytest.mark.parametrize(("alone", "is_said"), [(LOW, False), (MIXED, True)])
def test_beating_the_target_alone_refutes_that(analysed, write_arm, files, alone, is_said):
    folder = write_arm("a", MIDDLE)
    for run in folder.iterdir():
        files(run).summary(reached_target=True).progress([400], curriculum__needed_curriculum=[0])
    headline = analysed(folder, write_arm("a (target only)", alone)).headline
    assert ("needs no curriculum" in headline.paragraphs[-1]) == is_said
