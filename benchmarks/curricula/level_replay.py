"""Where LevelReplay's draws go among synthetic levels, and what it is worth on MiniGrid.

    python -m benchmarks.curricula.level_replay [--draw]

Seeds from 100 up were used for tuning.
"""

import time

import gymnasium as gym
import numpy as np

import curriculum_gym as cg
from benchmarks._study import Study, main

STUDY = Study("curricula/level_replay")
SEEDS, TUNING_SEEDS = range(10), (100,)

LEVELS, LEARNABLE, EPISODES, LAST = 10_000, 500, 30_000, 5000

TRAINING_LEVELS, HELD_OUT = 200, range(10**6, 10**6 + 128)
STAGE_STEPS = (30_720, 30_720)
# Uniform replay has nothing to tune.
ARMS = {
    "uniform": {"-": {}},
    "value error": {f"temperature={one}": {"temperature": one} for one in (0.3, 1)},
    "learnability": {f"replay={one}": {"replay": one} for one in (0.4, 0.7)},
}


def synthetic(seed: int) -> dict[str, object]:
    """A twentieth of the levels succeed half the time, and the rest always or never."""
    rng, fixed = np.random.default_rng(seed), (LEVELS - LEARNABLE) // 2
    rates = rng.permutation(np.repeat([0.5, 0, 1], [LEARNABLE, fixed, fixed]))
    teacher, played = cg.LevelReplay("learnability"), []
    teacher.prepare(cg.Setting([cg.Parameter("seed", 0, LEVELS - 1, 0, integer=True)], seed=seed))
    while len(played) < EPISODES:
        tasks, chances = teacher.mix()
        drawn = [tasks[index] for index in rng.choice(len(tasks), 8, p=chances)]
        ended = [cg.Episode(task, 0.0, rng.random() < rates[task["seed"]]) for task in drawn]
        teacher.update(cg.Feedback(len(ended), episodes=ended))
        played += [task["seed"] for task in drawn]
    hits = rates[played] == 0.5
    counts = np.unique(np.array(played[-LAST:])[hits[-LAST:]], return_counts=True)[1]
    shares = {"share": hits.mean(), "last_share": hits[-LAST:].mean()}
    return {"seed": seed, **shares, "levels": len(counts), "top": counts.max() / LAST}


def rooms() -> gym.Env:
    """One to four rooms in a row. The agent sees 5 × 5 cells, and can turn, walk and open."""
    import minigrid  # noqa: F401

    def encode(observation: dict) -> np.ndarray:
        kinds, states = observation["image"][..., 0], observation["image"][..., 2]
        unseen, wall, door, goal = (kinds == kind for kind in (0, 2, 4, 8))
        return np.array([unseen, wall, door, door & (states == 0), goal], np.float32).ravel()

    env = gym.make("MiniGrid-MultiRoom-N4-S5-v1", minNumRooms=1, agent_view_size=5)
    env = gym.wrappers.TransformObservation(env, encode, gym.spaces.Box(0, 1, (125,)))
    return gym.wrappers.TransformAction(env, (0, 1, 2, 5).__getitem__, gym.spaces.Discrete(4))


def held_out_return(model, envs: list[gym.Env]) -> float:
    """The mean return of one episode on each held-out level, with sampled actions."""
    playing = {env: env.reset(seed=level)[0] for env, level in zip(envs, HELD_OUT, strict=True)}
    total = 0.0
    while playing:
        actions, _ = model.predict(np.array(list(playing.values())))
        for env, action in zip(list(playing), actions, strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(action)
            total += reward
            if terminated or truncated:
                del playing[env]
    return total / len(envs)


def train(arm: str, setting: str, seed: int, envs: list[gym.Env]) -> dict[str, object]:
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    from curriculum_gym.callbacks import CurriculumCallback

    began, callback = time.process_time(), None
    if arm != "uniform":
        teacher = cg.LevelReplay(arm.replace(" ", "_"), min_return=0.01, **ARMS[arm][setting])
        callback = CurriculumCallback(teacher)
    env = DummyVecEnv([lambda: cg.CurriculumWrapper(rooms(), seeds=TRAINING_LEVELS)] * 32)
    settings = {"n_steps": 64, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01}
    model = PPO("MlpPolicy", env, learning_rate=1e-3, seed=seed, device="cpu", **settings)
    row: dict[str, object] = {"arm": arm, "setting": setting, "seed": seed}
    for name, steps in zip(("halfway", "final"), STAGE_STEPS, strict=True):
        model.learn(steps, callback, reset_num_timesteps=False)
        row[name] = held_out_return(model, envs)
    return row | {"cpu_seconds": round(time.process_time() - began, 1)}


def column(name: str, file: str, **matching: object) -> np.ndarray:
    return np.array([float(row[name]) for row in STUDY.rows(file, **matching)])


def chosen(arm: str) -> str:
    """The setting with the best return over both evaluations of the tuning seeds."""

    def score(setting: str) -> float:
        stages = ("halfway", "final")
        return np.sum([column(name, "tuning.csv", arm=arm, setting=setting) for name in stages])

    return max(ARMS[arm], key=score)


def run() -> None:
    import torch as th

    th.set_num_threads(1)
    th.distributions.Distribution.set_default_validate_args(False)
    for seed in SEEDS:
        if not STUDY.rows("synthetic.csv", seed=seed):
            STUDY.record(synthetic(seed), "synthetic.csv")
    envs = [rooms() for _ in HELD_OUT]
    for seed in (*TUNING_SEEDS, *SEEDS):
        for arm, settings in ARMS.items():
            file = "runs.csv" if seed in SEEDS else "tuning.csv"
            to_tune = settings if len(settings) > 1 else []
            for setting in [chosen(arm)] if seed in SEEDS else to_tune:
                if not STUDY.rows(file, arm=arm, setting=setting, seed=seed):
                    STUDY.record(train(arm, setting, seed, envs), file)


def draw() -> None:
    from scipy import stats

    measures = {
        "share": (f"Share of all {EPISODES:,} draws on learnable levels", ".0%"),
        "last_share": (f"Their share of the last {LAST:,} draws", ".0%"),
        "levels": ("Learnable levels among those draws", ".0f"),
        "top": ("The most drawn level's share of them", ".1%"),
    }
    rows = []
    for name, (title, form) in measures.items():
        found = column(name, "synthetic.csv")
        rows.append(
            [title, f"{found.mean():{form}}", f"{found.min():{form}} to {found.max():{form}}"]
        )
    STUDY.write_table(["Measure", "Mean", "Range over seeds"], rows, "synthetic.md")

    header, rows = ["Levels drawn by", "Setting", "Seeds"], []
    for steps in np.cumsum(STAGE_STEPS):
        header += [f"Return at {steps / 1000:.0f}k steps", "Lead over uniform"]
    for arm in ARMS:
        rows.append([arm, chosen(arm), len(STUDY.rows(arm=arm))])
        for name in ("halfway", "final"):
            found, uniform = (column(name, "runs.csv", arm=one) for one in (arm, "uniform"))
            leads, lead = found - uniform[: len(found)], ""
            if arm != "uniform":
                low, high = stats.ttest_1samp(leads, 0).confidence_interval()
                lead = f"{leads.mean():+.2f} ({low:+.2f} to {high:+.2f})"
            rows[-1] += [f"{found.mean():.2f} ± {found.std(ddof=1):.2f}", lead]
    STUDY.write_table(header, rows)


if __name__ == "__main__":
    main(__doc__, run, draw)
