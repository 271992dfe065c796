import csv
import json

import numpy as np
import pytest

from curriculum_gym.drawing import new_panel
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.commands.report import report
from curriculum_gym.zoo.reporting.trainer.figures import trainer_panels
from curriculum_gym.zoo.reporting.trainer.log import read_log
from curriculum_gym.zoo.reporting.trainer.report import breakdown_table, trainer_headline

ODD = "=<script>$\\x$"


def count(family, length, groups, tied, solved):
    """Groups of 4 completions. A length of None is the family's total."""
    return {
        **{"family": family, "parameter": length and "length", "value": length},
        **{"groups": groups, "tied": tied, "completions": 4 * groups, "solved": solved},
        "reward": 0.5 if solved is None else solved / (4 * groups),
    }


def write(folder, *lines, end="", **header):
    header = {"format": 1, "families": {}} | header
    lines = [dict(zip(("step", "split", "logs", "counts"), one, strict=True)) for one in lines]
    text = "".join(json.dumps(line) + "\n" for line in [header, *lines])
    (folder / "curriculum.jsonl").write_text(text + end, encoding="utf-8")
    return folder


@pytest.fixture
def mixed(tmp_path):
    early = [count("sum", None, 6, 3, 12), count("sum", 2, 6, 3, 12), count(ODD, None, 2, 2, 0)]
    late = [count("sum", None, 8, 0, 20), count("sum", 10, 6, 0, 12), count("sum", 2, 2, 0, 8)]
    return write(
        tmp_path,
        (0, "eval", {}, [count("sum", None, 5, 5, 0), count(ODD, None, 5, 4, 4)]),
        (10, "train", {"entropy": 2, "curriculum/tied_groups": 0.625}, early),
        (20, "train", {"entropy": 1}, late),
        (20, "eval", {}, [count("sum", None, 5, 0, 15), count(ODD, None, 5, 0, 9)]),
        end='{"step": 30, "spl',
    )


def test_the_headline_and_tables_add_up_the_counts(mixed):
    log = read_log(mixed)
    headline = trainer_headline(log)
    assert headline.title == "Accuracy on the evaluation prompts went from 10% to 60%"
    assert "16 groups of completions in 20 steps. 31% of them tied" in headline.paragraphs[1]

    def rows(name):
        columns = breakdown_table(log, name).values()
        return [[cell.text for cell in row] for row in zip(*columns, strict=True)]

    assert rows("family") == [
        ["sum", "88%", "21%", "57%", "0%", "75%"],
        [ODD, "12%", "100%", "0%", "20%", "45%"],
    ]
    assert rows("length in sum") == [["2", "57%", "38%", "62%"], ["10", "43%", "0%", "50%"]]


def test_the_figures_show_what_was_taught_when_and_how_it_went(mixed):
    drawn = {}
    for panel in trainer_panels(read_log(mixed)):
        panel.draw(drawn.setdefault(panel.title, new_panel()[1]))

    def cells(title):
        return drawn[title].collections[0].get_array().filled(np.nan)

    np.testing.assert_array_equal(cells("Taught, by length in sum"), [[1, 0.25], [np.nan, 0.75]])
    accuracy = cells("Accuracy in training, by length in sum")
    np.testing.assert_array_equal(accuracy, [[0.5, 1], [np.nan, 0.5]])
    assert drawn["Entropy (nats a token)"].lines[0].get_xydata().tolist() == [[10, 2], [20, 1]]
    assert drawn["Tied groups"].lines[0].get_xydata().tolist() == [[10, 0.625]]


@pytest.mark.filterwarnings("error")
def test_the_command_reports_a_run_with_no_success_and_no_evaluation(tmp_path, capsys):
    counts = [count(ODD, None, 2, 0, None), count("b", None, 2, 0, None)]
    report([write(tmp_path, (5, "train", {}, counts), (5, "eval", {"eval_reward": 1}, []))])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Mean reward in training was 0.5" in capsys.readouterr().out
    assert "prompts.eval_dataset(n)" in page
    assert page.count("<script>") == 1
    with open(tmp_path / "report-counts.csv", encoding="utf-8") as file:
        assert [row["family"] for row in csv.DictReader(file)] == [f"'{ODD}", "b"]


@pytest.mark.parametrize(
    ("lines", "header", "options", "message"),
    [
        ([], {}, {}, "holds no step yet"),
        ([], {"format": 2}, {}, "Upgrade"),
        ([("x", "train", {}, [])] * 2, {}, {}, r"is damaged \(step: "),
        ([(1, "train", {}, [])], {}, {"metric": "success"}, "no --metric"),
    ],
)
def test_a_mistake_names_its_cause(tmp_path, lines, header, options, message):
    with pytest.raises(CurriculumError, match=message):
        report([write(tmp_path, *lines, **header)], **options)
