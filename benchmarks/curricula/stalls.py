"""A stage that is too large: a plain gate sticks, and stages that halve arrive.

    python -m benchmarks.curricula.stalls [--draw]

The settings were chosen on seed 100.
"""

import warnings

import numpy as np

from benchmarks._study import Study, main

STUDY = Study("curricula/stalls")
SEEDS = range(5)
STEPS = 245_760
WAIT = 4000
# The maze's goal moves from beside the start, round the wall, to the target.
CORNERS = {
    "goal_x": [1, 3.5, 3.5, 0.5],
    "goal_y": [0.5, 0.5, 3.5, 3.5],
    "tolerance": [0.5, 0.5, 0.5, 0.2],
}
PATH = {"type": "Waypoints", "points": CORNERS}
GATE = {"type": "SuccessGate", "threshold": 0.5}
LEARNER = {
    "env.id": "CurriculumMaze-v0",
    "algorithm.policy_kwargs.log_std_init": 0,
    "algorithm.gamma": 0.97,
    "algorithm.ent_coef": 0.01,
}
ARMS = {"plain gate": {}, "halving stages": {"halve_after": WAIT}}


def train(arm: str, seed: int) -> dict:
    from stable_baselines3.common.logger import Logger

    from curriculum_gym.callbacks.episodes import run_episodes, summarize
    from curriculum_gym.zoo.building import agent_building
    from curriculum_gym.zoo.config.preset_files import load_preset

    pace = {"type": "Stages", "count": 2, **ARMS[arm]}
    curriculum = {"path": PATH, "pace": pace, "gates": [GATE]}
    preset = load_preset("gate-target", {"curriculum": curriculum, "seed": seed} | LEARNER)
    model = agent_building.make_model(preset, agent_building.make_training_env(preset))
    model.set_logger(Logger(None, []))
    (callback,) = agent_building.make_callbacks(preset)
    with warnings.catch_warnings(action="ignore"):
        model.learn(STEPS, callback)
    target = agent_building.make_evaluation_env(preset.env, 50)
    scores = summarize(run_episodes(model, target, 50, deterministic=False))
    logs = callback.curriculum.logs()
    return {
        "arm": arm,
        "seed": seed,
        "progress": logs["progress"],
        "passing": logs.get("success_rate", 0.0),
        "halvings": logs.get("halvings", 0),
        "success": scores["success"],
    }


def run() -> None:
    for seed in SEEDS:
        for arm in ARMS:
            if not STUDY.rows(arm=arm, seed=seed):
                STUDY.record(train(arm, seed))


def draw() -> None:
    table = []
    for arm in ARMS:
        progress, passing, halvings, success = (
            np.array([float(row[key]) for row in STUDY.rows(arm=arm)])
            for key in ("progress", "passing", "halvings", "success")
        )
        arrived = (progress == 1) & (passing >= GATE["threshold"])
        spread = f"{success.mean():.0%} ± {success.std(ddof=1):.0%}"
        table.append([arm, f"{arrived.sum()} of {len(arrived)}", f"{halvings.mean():.1f}", spread])
    STUDY.write_table(
        ["Curriculum", "Runs that arrived", "Halvings", "Success on the target ± s.d."], table
    )


if __name__ == "__main__":
    main(__doc__, run, draw)
