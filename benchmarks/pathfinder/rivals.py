"""Run CURROT, ALP-GMM, randomisation and a linear schedule on Pathfinder's four problems.

    python -m benchmarks.pathfinder.rivals [--draw]

On each problem, each rival takes the one of its eight settings that has the best mean in
``tuning.csv``. Pathfinder's own runs are those of ``presets.py``.
"""

from contextlib import closing
from itertools import product

from benchmarks._seeds import column, lead, spread
from benchmarks._study import Study, main
from benchmarks.pathfinder._rival_settings import PROBLEMS, RIVALS, candidates, describe
from benchmarks.pathfinder.presets import runs

STUDY = Study("pathfinder/rivals")
SEEDS, TUNING_SEEDS = range(5), (100, 101)


def train(problem: str, rival: str, setting: str, seed: int) -> dict[str, object]:
    from benchmarks.pathfinder import _lean
    from curriculum_gym.zoo.building.env_building import make_env
    from curriculum_gym.zoo.config.preset_files import load_preset

    with closing(make_env(load_preset(f"{problem}-base").env)) as env:
        parameters = env.get_wrapper_attr("get_parameters")()
    teacher = describe(rival, PROBLEMS[problem], setting, parameters)
    result = _lean.train(f"{problem}-base", seed, {"curriculum": [teacher]}, marks=4)
    curve = [one["success" if problem == "maze" else "discounted_return"] for one in result.scores]
    return {
        **{"problem": problem, "rival": rival, "setting": setting, "seed": seed},
        "score": round(curve[-1], 2),
        "curve": " ".join(f"{value:.2f}" for value in curve),
        "cpu_seconds": round(result.seconds, 1),
        "teacher_seconds": round(result.teacher_seconds, 1),
    }


def tuned(problem: str, rival: str) -> tuple[str, float]:
    """The rival's best setting on the tuning seeds, and its mean there."""
    means = {}
    for setting in candidates(rival, PROBLEMS[problem]):
        rows = STUDY.rows("tuning.csv", problem=problem, rival=rival, setting=setting)
        means[setting] = column(rows, "score").mean()
    return max(means.items(), key=lambda pair: pair[1])


def run() -> None:
    arms = list(product(PROBLEMS, RIVALS))
    for seed, (problem, rival) in product(TUNING_SEEDS, arms):
        for setting in candidates(rival, PROBLEMS[problem]):
            named = {"problem": problem, "rival": rival, "setting": setting, "seed": seed}
            if not STUDY.rows("tuning.csv", **named):
                STUDY.record(named | {"score": train(**named)["score"]}, "tuning.csv")
    for seed, (problem, rival) in product(SEEDS, arms):
        if not STUDY.rows(problem=problem, rival=rival, seed=seed):
            STUDY.record(train(problem, rival, tuned(problem, rival)[0], seed))


def draw() -> None:
    summary, details = [], []
    for name, problem in PROBLEMS.items():
        ours = runs(f"{name}-pathfinder")
        arms = {"Pathfinder": ours} | {one: STUDY.rows(problem=name, rival=one) for one in RIVALS}
        best = max(column(rows, "score").mean().round(2) for rows in arms.values())
        summary.append([problem.title])
        for teacher, rows in arms.items():
            finals, curves = column(rows, "score"), column(rows, "curve")
            cell = spread(finals)
            summary[-1].append(f"**{cell}**" if finals.mean().round(2) == best else cell)
            details.append(
                [
                    problem.title if rows is ours else "",
                    teacher,
                    rows[0].get("setting", "defaults"),
                    len(rows),
                    f"{curves[:, curves.shape[1] // 2 - 1].mean():.2f}",
                    f"{finals.min():.2f} to {finals.max():.2f}",
                    "" if rows is ours else lead(rows, ours),
                    f"{column(rows, 'teacher_seconds').mean():.1f}",
                ]
            )
    STUDY.write_table(["Final score, mean ± s.d.", "Pathfinder", *RIVALS], summary)
    header = ["Problem", "Teacher", "Setting", "Seeds", "Score halfway", "Range of final scores"]
    STUDY.write_table([*header, "Final lead over Pathfinder", "Teacher's s"], details, "details.md")


if __name__ == "__main__":
    main(__doc__, run, draw)
