"""Set Pathfinder's defaults against six other teachers, on Gymnasium's envs and a few of ours.

    python -m benchmarks.pathfinder.envs [--draw]

Runs on record are skipped. It needs the packages box2d, minigrid and mujoco. Seeds from 100 up are
for tuning.
"""

import io
import time
import warnings
from itertools import product

import numpy as np

import curriculum_gym as cg
from benchmarks._study import FIGURES, Study, main
from benchmarks.pathfinder import _quick_ppo as ppo
from benchmarks.pathfinder._problems import EASY, PROBLEMS
from curriculum_gym.teachers.pathfinder.targets import Target, check_targets

STUDY = Study("pathfinder/envs")
RIVALS = ("Box", "Half", "CURROT", "ALP-GMM", "Widening")
# Pathfinder's seeds 0 to 19 had a part in its tuning.
SEEDS = {"Pathfinder": range(20, 30), "Target only": range(10)} | dict.fromkeys(RIVALS, range(3))
TARGET_SHARES = {"Target only": 1.0, "Box": 0.0, "Half": 0.5}
# Episodes between ALP-GMM's fits, and the others' steps, the last of which cross the whole box.
GRIDS = {"CURROT": (0.1, 0.4, 1.6, 6.4), "ALP-GMM": (50, 100, 250), "Widening": (0.15, 0.4, 1.0)}
TUNING_SEED = 100
MARKS = 6


class Blend(cg.Teacher):
    """A fixed share of the episodes on the target, and the rest anywhere in the box."""

    needs_episodes = _edits_tasks = False

    def __init__(self, problem, share):
        self.problem, self.share, self.names = problem, share, tuple(problem.knobs)

    def prepare(self, setting):
        super().prepare(setting)
        box = {name: (low, high) for name, (low, high, _) in self.problem.knobs.items()}
        self.targets = sample(self.problem, self.problem.target, self.rng, 500)
        parts = [
            (self.targets, self.share),
            (sample(self.problem, box, self.rng, 500), 1 - self.share),
        ]
        pairs = [(task, share / len(tasks)) for tasks, share in parts if share for task in tasks]
        self.pool = cg.Mix(*map(list, zip(*pairs, strict=True)))

    def update(self, feedback):
        pass

    def mix(self):
        return self.pool


def sample(problem, target, rng, count):
    """Tasks from all over a range, or the one task."""
    return Target(problem.parameters, check_targets(target)[0]).sample(rng, count)


def make_teacher(kind, name, setting=None):
    problem = PROBLEMS[name]
    if kind in TARGET_SHARES:
        return Blend(problem, TARGET_SHARES[kind])
    if kind == "Pathfinder":
        return cg.Pathfinder(problem.target)
    targets = sample(problem, problem.target, np.random.default_rng(1), 50)
    if kind == "CURROT":
        return cg.CURROT(targets, problem.good_return, step=setting)
    if kind == "ALP-GMM":
        return cg.ALPGMM(target=targets, every=setting, components=4)
    start = dict(zip(problem.knobs, EASY[name], strict=False))
    rule = {"widen_at": 0.4, "narrow_at": 0.13, "min_return": problem.good_return}
    return cg.Randomize(target=targets, start=start, step=setting, **rule)


def train(problem, teacher, seed):
    """The score on the target at even intervals. For a range, that of its worst tenth."""
    settings, rollouts = problem.settings, problem.rollouts
    horizon = rollouts * settings.n_envs * settings.n_steps
    driver = cg.Driver(teacher, problem.parameters, settings.n_envs, horizon, seed)
    envs, tests = problem.batch(settings.n_envs, seed), problem.batch(problem.episodes, seed + 500)
    agent = ppo.Agent(envs.inputs, envs.space, settings, np.random.default_rng([seed, 1]))
    tasks = sample(problem, problem.target, np.random.default_rng(0), problem.episodes)
    columns = {name: np.resize([one[name] for one in tasks], problem.episodes) for name in tasks[0]}
    scored, curve = problem.episodes // 10 if problem.is_range else problem.episodes, []
    for done in ppo.train(agent, envs, driver, rollouts, problem.limit):
        if done * MARKS // rollouts > len(curve):
            returns = ppo.evaluate(agent, tests, columns, problem.limit, problem.discount)
            curve.append(np.sort(returns)[:scored].mean())
    return curve


def record(name, kind, seed, setting=None, file="runs.csv"):
    key = {"problem": name, "teacher": kind, "setting": setting, "seed": seed}
    if STUDY.rows(file, **key):
        return
    teacher, began = make_teacher(kind, name, setting), time.process_time()
    with warnings.catch_warnings(action="ignore", category=cg.CurriculumWarning):
        curve = train(PROBLEMS[name], teacher, seed)
    is_ours = kind == "Pathfinder"
    is_reached = is_ours and not teacher.obstacle()
    said = {
        "reached": int(is_reached),
        "unaided": int(is_reached and teacher.needed_curriculum is False),
    }
    results = {"curve": " ".join(f"{score:.4g}" for score in curve)}
    results |= said if is_ours else dict.fromkeys(said)
    STUDY.record(key | results | {"seconds": round(time.process_time() - began, 1)}, file)


def curves(file="runs.csv", **matching):
    rows = STUDY.rows(file, **matching)
    return np.array([row["curve"].split() for row in rows], float).reshape(-1, MARKS)


def tuned(name, kind):
    """The best setting in a rival's grid for this problem."""
    heights = {}
    for setting in GRIDS.get(kind, ()):
        record(name, kind, TUNING_SEED, setting, "tuning.csv")
        heights[setting] = curves("tuning.csv", problem=name, teacher=kind, setting=setting).mean()
    return max(heights, key=heights.get, default=None)


def run(kinds=tuple(SEEDS), seeds=range(30), names=tuple(PROBLEMS)):
    for seed, name, kind in product(seeds, names, kinds):
        if seed in SEEDS[kind]:
            record(name, kind, seed, tuned(name, kind))


def table_row(name):
    """Curve heights, from 0 at the lowest point of any mean curve to 1 at the highest."""
    found = {kind: curves(problem=name, teacher=kind) for kind in SEEDS}
    means = np.array([one.mean(axis=0) for one in found.values() if len(one)])
    low, span = means.min(), np.ptp(means) or 1.0
    heights = {kind: (one.mean(axis=1) - low) / span for kind, one in found.items() if len(one)}
    best, cells = max(one.mean().round(2) for one in heights.values()), dict.fromkeys(SEEDS, "")
    for kind, height in heights.items():
        bold = "**" * bool(height.mean().round(2) == best)
        spread = f"±{height.std(ddof=1):.2f}" if len(height) > 1 else ""
        cells[kind] = f"{bold}{height.mean():.2f}{bold}{spread} ({len(height)})"
    ours = STUDY.rows(problem=name, teacher="Pathfinder")
    said = "/".join(str(sum(int(row[key]) for row in ours)) for key in ("reached", "unaided"))
    return [PROBLEMS[name].title, *cells.values(), said]


def draw():
    from matplotlib.figure import Figure
    from PIL import Image

    from curriculum_gym.drawing import add_legend, as_png, line_style, set_up_panel

    header = ["Problem", *SEEDS, "Reached / unaided"]
    STUDY.write_table(header, map(table_row, PROBLEMS))
    figure, handles = Figure((10, 13.5), layout="constrained"), {}
    for axes, (name, problem) in zip(figure.subplots(6, 3).flat, PROBLEMS.items(), strict=True):
        set_up_panel(axes, problem.title)
        end = problem.rollouts * problem.settings.n_envs * problem.settings.n_steps
        steps = np.linspace(0, end, MARKS + 1)[1:]
        for index, kind in enumerate(SEEDS):
            if len(found := curves(problem=name, teacher=kind)):
                style = line_style(index) | {"linewidth": 2.4 if index < 2 else 1.1}
                [handles[kind]] = axes.plot(steps, found.mean(axis=0), zorder=9 - index, **style)
                if index < 2:
                    spread = np.quantile(found, [0.1, 0.9], axis=0)
                    axes.fill_between(steps, *spread, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(xlim=(0, end), xlabel="", ylabel="worst tenth" if problem.is_range else "return")
    add_legend(figure, list(handles.values()), list(handles), columns=7)
    picture = Image.open(io.BytesIO(as_png(figure, dpi=100))).convert("RGB")
    picture.quantize(128).save(FIGURES / "pathfinder.png")


if __name__ == "__main__":
    main(__doc__, run, draw)
