import io
import multiprocessing
import os
import shutil
import signal
from contextlib import closing
from multiprocessing import resource_tracker

import psutil
import pytest
import typer
from filelock import FileLock
from rich.console import Console

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.commands.compare import compare
from curriculum_gym.zoo.comparing.plan import Job
from curriculum_gym.zoo.comparing.progress import JobProgress
from curriculum_gym.zoo.comparing.trainers import TrainerPool, _Trainer
from curriculum_gym.zoo.storage.run_folder import RunFolder


def test_a_comparison_outlives_a_stop_a_crash_and_a_failed_run(project, capfd):
    out = project.folder / "out"
    failing = "extends: tiny.yaml\nenv: {wrappers: [{type: trip.Trip, fail: true}]}\ncurriculum:\n"
    (project.folder / "falls.yaml").write_text(failing)

    (project.folder / "stall").touch()
    stopped = project.compare("--seeds", 1)
    project.wait_for_stall(stopped)
    stopped.send_signal(signal.SIGTERM)
    assert "Run the same command again" in stopped.communicate(timeout=120)[0]
    assert stopped.returncode == 130
    assert not RunFolder(out / "tiny/seed-0").is_finished
    assert list(out.glob("tiny/seed-0/checkpoints/step-*256"))

    (project.folder / "die").touch()
    (out / "study.json").unlink()
    (out / "falls/seed-0").mkdir(parents=True)
    for name in ("study.json", "falls/seed-0/output.log"):  # as in a received folder
        (out / name).symlink_to(project.folder / "marker")
    with pytest.raises(typer.Exit) as ended:
        compare(["tiny.yaml", "falls.yaml"], seeds="1", jobs="1", baselines=True, out=out)
    assert ended.value.exit_code == 1
    output = capfd.readouterr().out
    assert list(project.folder.glob("die-*"))
    assert "4 to start, 1 to resume, 0 already finished" in output
    assert "falls, seed 0: failed. RuntimeError: the robot fell over" in output
    assert "chatter" not in output
    assert not (project.folder / "marker").exists()
    log = (out / "falls/seed-0/output.log").read_text()
    assert "chatter" in log
    assert "Traceback" in log
    assert "the robot fell over" in (out / "report.html").read_text(encoding="utf-8")

    gravity = {}
    for arm in ("tiny", "tiny-target-only", "tiny-uniform", "tiny-linear"):
        run = RunFolder(out / arm / "seed-0")
        assert (run.summary()["steps"], run.summary()["target"]) == (384, {"g": 10})
        gravity[arm] = run.progress()["curriculum/g"]
    assert gravity["tiny-linear"][0] < gravity["tiny-target-only"][0] == 10

    files = {path: path.stat().st_mtime_ns for path in out.glob("tiny*/seed-0/*")}
    options = {"seeds": "1", "baselines": True, "out": out}
    compare(["tiny.yaml"], **options)
    with pytest.raises(CurriculumError, match=r"steps was 384 and is now 500"):
        compare(["tiny.yaml"], steps="5e2", **options)
    assert {path: path.stat().st_mtime_ns for path in files} == files


@pytest.mark.parametrize(
    ("presets", "options", "message"),
    [
        (["tiny.yaml", "typo.yaml"], {}, "typo.yaml.*Did you mean 'steps'"),
        (["tiny.yaml"], {"sweep": ["env.id=Pendulum-v1,Pendulm-v1"]}, "id=Pendulm-v1: env"),
        (["tiny.yaml"], {"sweep": ["curriculum.path.g=[2,3],[2,30]"]}, "g = 30 is out of bounds"),
        (["tiny.yaml"], {"seeds": "0"}, "--seeds.*at least 1"),
        (["tiny.yaml"], {"seeds": "1e6"}, "over the limit"),
        (["tiny.yaml"], {"jobs": "2.5"}, "--jobs.*whole number"),
        (["tiny.yaml"], {"steps": "lots"}, "--steps: 'lots' is not a number"),
        (["tiny.yaml"], {"metric": "reward"}, "Unknown metric"),
        (["tiny.yaml"], {"shared_disk": True}, "Add --scheduler"),
        (["tiny.yaml"], {"sweep": ["curriculum.pace.count=4,1"]}, "count = 1 is out of bounds"),
    ],
)
def test_a_mistake_stops_everything_before_anything_is_written(project, presets, options, message):
    (project.folder / "typo.yaml").write_text("extends: tiny.yaml\nstepz: 5\n")
    with pytest.raises(CurriculumError, match=message):
        compare(presets, **options)
    assert not (project.folder / "runs").exists()


def test_two_comparisons_cannot_share_a_folder(project):
    lock = FileLock(project.folder / ".compare.lock")
    with lock, pytest.raises(CurriculumError, match="Another comparison is running"):
        compare(["tiny.yaml"], out=project.folder)


def test_a_process_that_cannot_start_is_given_up(tmp_path, monkeypatch):
    resource_tracker.ensure_running()  # or it too would be started with the false Python
    monkeypatch.setattr("multiprocessing.spawn._python_exe", shutil.which(b"false"))
    error = TrainerPool().train(Job({}, tmp_path), print, stop=lambda: False)
    assert error.startswith("Its process died 3 times")


def test_a_daemon_starts_trainers_with_one_thread_and_without_dasks_settings(project, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    before = dict(os.environ)
    with closing(_Trainer(unset=["MALLOC_TRIM_THRESHOLD_"])) as trainer:
        # A job that fails before torch loads shows that the process is up.
        assert trainer.train(Job({}, project.folder / "tiny.yaml"), print, lambda: False)
        inherited = psutil.Process(trainer._process.pid).environ()
    assert "MALLOC_TRIM_THRESHOLD_" not in inherited and inherited["OMP_NUM_THREADS"] == "1"
    assert os.environ == before


def test_a_terminal_shows_a_live_bar_with_the_name_as_text(tmp_path):
    screen = io.StringIO()
    jobs = [Job({"name": "[/a]\x1b]", "seed": n, "steps": 100}, tmp_path / str(n)) for n in (0, 1)]
    with JobProgress(Console(file=screen, force_terminal=True, width=100), jobs) as progress:
        progress.move(jobs[0], 50)
    assert all(text in screen.getvalue() for text in ("[/a] ], seed 0", " 50%", " 25%"))


def test_a_run_that_stopped_short_of_its_target_says_why(tmp_path):
    screen, job = io.StringIO(), Job({"name": "a", "seed": 0, "steps": 1}, tmp_path)
    (tmp_path / "summary.json").write_text('{"format": 1, "obstacle": "The gate held."}')
    with JobProgress(Console(file=screen), [job]) as progress:
        progress.finish(job, None)
    assert "finished, short of its target. The gate held." in screen.getvalue()
