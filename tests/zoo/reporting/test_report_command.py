import base64
import csv
import datetime
import hashlib
import html
import json
import re
import shlex
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo import train
from curriculum_gym.zoo.cli import main
from curriculum_gym.zoo.commands.report import report
from curriculum_gym.zoo.config.preset_files import preset_from_data
from curriculum_gym.zoo.reporting.csv_files import as_text
from curriculum_gym.zoo.reporting.score_maps import final_maps
from curriculum_gym.zoo.reporting.study import read_study

NAME = '=SUM(1;2) <img src="x"> [/bold] $\\oops$ 重力'
NOTE = '@me, "quoted"\n</details><script>alert(1)</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.filterwarnings("error")
def test_a_report_is_one_page_in_which_names_and_notes_stay_text(write_arm, capsys):
    write_arm(NAME, [-8, -4, -2], folder="a", description=NOTE)
    runs = write_arm("_b", [-9, -7, -3], folder="b", held=[1]).parent
    report([runs], threshold="0")

    page = Page(runs / "report.html")
    assert {NAME, NOTE} <= set(page.texts)
    assert page.tags.count("script") == 1
    files = [f"report-{name}.csv" for name in ("arms", "runs", "curves")]
    files += [f"report-{name}.png" for name in ("curves", "scores", "taught-g", "teacher-my-part")]
    embedded = [base64.b64decode(link.partition(";base64,")[2]) for link in page.links]
    assert embedded == [(runs / name).read_bytes() for name in files]
    assert f"“{NAME}”" in capsys.readouterr().out

    ours, theirs = rows(runs / "report-arms.csv")
    assert (ours["arm"], ours["note"], theirs["arm"]) == (f"'{NAME}", f"'{NOTE}", "_b")
    assert float(ours["iqm"]) == pytest.approx(-14 / 3)
    assert float(theirs["improvement"]) == pytest.approx(6 / 9)
    assert [(row["seed"], row["return"], row["success"]) for row in rows(runs / "report-runs.csv")][
        :2
    ] == [("0", "-8.0", ""), ("1", "-4.0", "")]
    last = rows(runs / "report-curves.csv")[4]
    assert (last["arm"], last["steps"], last["iqm"]) == (f"'{NAME}", "400.0", ours["iqm"])


@pytest.mark.parametrize("formula", ["=A1", "+1", "-1+1", "@A1", "\t=A1", "\r\n =A1", "＝A1"])
def test_a_spreadsheet_runs_no_name(formula):
    assert as_text(formula) == f"'{formula}"


def test_the_page_animates_the_map_and_says_what_sets_the_arms_apart(write_arm, files):
    runs = write_arm("a", [1, 3, 2], algorithm={"type": "PPO", "gamma": 0.5}).parent
    write_arm("b", [1], algorithm={"type": "PPO", "gamma": 0.7}, versions={"torch": "9.8.7"})
    run = files(runs / "a/seed-2").journey()
    run.columns("map.csv", {"gap": [1, 2], "return": [3, 4], "success": ["", ""]})
    before = datetime.datetime.now(datetime.UTC)
    report([runs])

    text, page = (runs / "report.html").read_text(encoding="utf-8"), Page(runs / "report.html")
    assert all(link.startswith("data:") for link in page.links)
    assert 'type="range" min="0" max="400"' in text
    assert re.findall(r'data-steps="(\d+)"', text) == ["0", "200", "400"]
    assert {"a, seed 2", "a, seed 2, from eval --grid"} <= set(page.texts)
    script = text.partition("<script>")[2].partition("</script>")[0]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"script-src 'sha256-{digest}'" in text
    with Image.open(runs / "report-map-1.gif") as animation:
        assert animation.n_frames == 3
    assert rows(runs / "report-arms.csv")[0]["largest_drop"] == "3.0"

    shown = [text for text in page.texts if text.startswith("algorithm.")]
    assert shown == ["algorithm.gamma: 0.5", "algorithm.gamma: 0.7", "algorithm.type"]
    footer = " ".join(text.partition("<footer>")[2].split())
    assert "Trained on 2030-05-06 with torch 9.8.7." in footer
    assert any(f"{day:%Y-%m-%d}" in footer for day in (before, before + datetime.timedelta(1)))


def command_on(page):
    found = re.search(r'id="reproduce">.*?<code>(.*?)</code>', page.read_text("utf-8"), re.DOTALL)
    return found and shlex.split(html.unescape(found[1]))


TINY = """
env: {id: Pendulum-v1, kwargs: {max_episode_steps: 8}, wrapper: {attributes: {g: [1, 12]}}}
algorithm: {type: PPO, n_steps: 16, batch_size: 16, n_epochs: 1, policy_kwargs: {net_arch: [4]}}
curriculum: {path: {type: Line, g: [2, 10]}, pace: Constant}
steps: 999
eval: {episodes: 1, probes: false, every: 32}
"""


def test_the_command_on_the_page_reproduces_its_csv_files(tmp_path, monkeypatch):
    def train_here(jobs, *_):
        for job in jobs:
            train(preset_from_data(job.preset, "job"), out=job.folder)

    # Worker processes and pictures take most of a study's time, and change no number.
    monkeypatch.setattr("curriculum_gym.zoo.comparing.running.run_jobs", train_here)
    monkeypatch.setattr("curriculum_gym.zoo.reporting.report.pictures", lambda _: [])
    monkeypatch.setattr("curriculum_gym.zoo.reporting.run_plot._save", lambda _, path: None)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    (preset := tmp_path / "my preset.yaml").write_text(TINY)
    options = "--sweep algorithm.gamma=0.5,0.9 --set seed=3 --steps 32 --seeds 1 --threshold -40"

    def run(words):
        with pytest.raises(SystemExit, match="0"):
            main(words)

    run(["compare", str(preset), *options.split(), "--out", "first"])
    run(["report", "first", "--metric", "discounted_return", "--threshold", "-40"])
    command = command_on(tmp_path / "first/report.html")
    assert str(tmp_path) not in shlex.join(command)
    run(command[1:])
    (again,) = (tmp_path / "runs").iterdir()
    for name in ("report-arms.csv", "report-runs.csv", "report-curves.csv"):
        first, second = (
            [row | {"seconds": ""} for row in rows(folder / name)]
            for folder in (tmp_path / "first", again)
        )
        assert first == second
        assert len({row["arm"] for row in first}) == 2


def test_the_stored_command_and_order_outlive_a_new_report(write_arm):
    write_arm("a", [1])
    study = write_arm("b", [2]).parent
    command = ["curriculum-gym", "compare", "b's.yaml", "a", "--threshold", "3", "--seeds", "1"]
    stored = {"format": 1, "command": command, "runs": ["b/seed-0", "a/seed-0"]}
    (study / "study.json").write_text(json.dumps(stored))
    report([study], metric="discounted_return")
    shown = [*command[:4], "--seeds", "1", "--metric", "discounted_return"]
    assert command_on(study / "report.html") == shown
    assert [row["arm"] for row in rows(study / "report-arms.csv")] == ["b", "a"]
    assert str(study) not in (study / "report.html").read_text("utf-8")

    # The command does not make a run that was added later.
    folders = [study / "a/seed-0", study / "b/seed-0", write_arm("c", [3]) / "seed-0"]
    assert read_study(study, folders) == ([], [folders[1], folders[0], folders[2]])


@pytest.mark.parametrize(
    ("model", "steps", "is_shown"),
    [("model.zip", 400, True), ("model.zip", 64, False), ("best_model.zip", 400, False)],
)
def test_only_the_last_models_grid_is_reported(analysed, write_arm, files, model, steps, is_shown):
    run = files(write_arm("a", [1]) / "seed-0")
    run.columns("map.csv", {"gap": [1, 2], "return": [3, 4], "success": ["", ""]})
    about = {"format": 1, "model": model, "steps": steps, "episodes": 5, "fixed": {"wind": 2}}
    (run.path / "map.json").write_text(json.dumps(about))
    maps = final_maps(analysed(run.path).arms[0].runs[0].grid, "return")
    note = "Held fixed: wind=2. Each task was scored on at least 5 episodes."
    assert [one.describe(run.history()) for one in maps] == [note] * is_shown


def test_a_run_of_the_first_release_is_reported(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/format-1", tmp_path / "old")
    report([tmp_path / "old"])
    summary = json.loads((tmp_path / "old/finished/summary.json").read_text())
    (row,) = rows(tmp_path / "old/report-runs.csv")
    assert float(row["return"]) == float(row["worst_return"]) == summary["eval_return"]


REPORT_AND_WATCH = """
import sys
from pathlib import Path
from curriculum_gym.zoo.cli import main

theirs, opened = set(Path.cwd().iterdir()), set()
sys.addaudithook(lambda event, args: event == "open" and opened.add(Path(str(args[0])).absolute()))
try:
    main(["report", ".", "--out", "my page.html"])
finally:
    print("opened", sorted(path.name for path in theirs & opened))
    print("loaded", sorted({"torch", "stable_baselines3", "mujoco", "theirs"} & set(sys.modules)))
"""


def test_reporting_inside_a_strangers_run_opens_only_its_logs(write_arm):
    parts = {"algorithm": {"type": "theirs.Agent"}, "curriculum": {"path": "theirs.path"}}
    run = write_arm("a", [1], **parts) / "seed-0"
    # Our dependencies import these where they exist.
    modules = ["cython.py", "defusedxml.py", "uarray.py", "sksparse.py", "theirs.py"]
    for name in [*modules, "matplotlibrc", "model.zip", "normalizer.npz", "buffer.pkl"]:
        (run / name).touch()
    # With -P, as under the installed command, Python does not search the current folder.
    command = [sys.executable, "-P", "-c", REPORT_AND_WATCH]
    output = subprocess.run(command, cwd=run, capture_output=True, text=True, check=True).stdout
    assert "opened ['config.yaml', 'evaluations.csv', 'progress.csv', 'summary.json']" in output
    assert "loaded []" in output
    assert "theirs.Agent" in Page(run / "my page.html").texts
    assert (run / "my page-runs.csv").exists()


def test_links_in_a_strangers_folder_lead_nowhere(write_arm, tmp_path):
    mine = tmp_path / "mine.txt"
    mine.write_text("My own words.")
    folder = write_arm("a", [1])
    (folder / "failed").mkdir()
    for name in ("report.html", "report-curves.png", "failed/error.txt"):
        (folder / name).symlink_to(mine)
    (folder / "report-runs.csv").hardlink_to(mine)
    (folder / "report-arms.csv").symlink_to(tmp_path / "new.txt")
    report([folder])
    assert mine.read_text() == "My own words."
    assert not (tmp_path / "new.txt").exists()
    assert "My own words." not in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error")
def test_numbers_and_text_that_cannot_be_drawn_do_not_stop_a_report(write_arm, files):
    write_arm("a", [1], folder="odd", odd="\ud800\0")
    runs = write_arm("a", [2, 1.7e308]).parent
    run = files(runs / "a/seed-0").scores(["g"], [("map", 0, g, g, 1) for g in (-1e308, 1e308)])
    run.columns("evaluations.csv", {"steps": [0, 9, 1e308], "return": [-1.7e308, 2, 3]})
    report([runs])
    assert [row["return"] for row in rows(runs / "report-runs.csv")] == ["2.0", "1.0"]


def test_mistakes_name_their_fix_and_write_nothing(write_arm, tmp_path):
    folder = write_arm("a", [1])
    (tmp_path / "empty").mkdir()
    for folders, options, message in [
        ([tmp_path / "absent"], {}, "is not a folder"),
        ([folder, tmp_path / "empty"], {}, "holds no run"),
        ([folder], {"metric": "sucess"}, "Did you mean 'success'"),
        (
            [folder],
            {"metric": "success"},
            "success rate. .* --metric return or discounted_return.$",
        ),
        ([folder], {"threshold": "high"}, "not a number"),
        ([folder], {"out": folder / "seed-0/config.yaml"}, "Choose another --out"),
    ]:
        with pytest.raises(CurriculumError, match=message):
            report(folders, **options)
    assert not list(tmp_path.rglob("report*"))
