"""States that release 0.1 wrote, after 430 episodes, load with all that they had learnt."""

import gzip
import json
from pathlib import Path

import pytest

import curriculum_gym as cg

STATES = Path(__file__).parents[1] / "fixtures" / "release-1" / "teachers.json.gz"
PARAMETERS = [
    cg.Parameter("g", 0, 10, 0),
    cg.Parameter("n", 0, 5000, 0, integer=True),
    cg.Parameter("seed", 0, 999_999, 0, integer=True),
    cg.Parameter("k", 0, 9, 0, integer=True),
]
GATE, PACE = cg.SuccessGate(0.5, window=10), cg.Constant(30_000)
TEACHERS = {
    "halve": lambda: cg.Curriculum(
        cg.Line(g=(0, 10)), cg.Stages(4, halve_after=1500), GATE, cg.Rehearse()
    ),
    "n_learn": lambda: cg.Curriculum(
        cg.Line(n=(0, 5000)), PACE, GATE, cg.Learnability(frontier=0.3)
    ),
    "seed_gated": lambda: cg.Curriculum(cg.Line(seed=(0, 999_999)), PACE, GATE, cg.Rehearse(0.5)),
    "adr": lambda: cg.Randomize(g=(0, 10), k=(0, 9), start={"g": 2, "k": 1}),
    "alp": lambda: cg.ALPGMM(g=(0, 10), every=50, components=2),
    "currot": lambda: cg.CURROT({"g": 9}, 0.5, particles=20),
    "plr_l": lambda: cg.LevelReplay("learnability", "n"),
}


@pytest.mark.parametrize("name", TEACHERS)
def test_a_released_state_goes_on_in_a_wide_batch(name):
    saved = json.loads(gzip.decompress(STATES.read_bytes()))[name]
    teacher = TEACHERS[name]()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=16)
    driver.load_states([saved["state"]])
    assert teacher.logs() == saved["logs"]
    assert teacher.task == pytest.approx(saved["task"])
    for key in {"parts", "values"} & saved["state"].keys():
        assert teacher.state_dict()[key] == saved["state"][key]

    driver.ask(range(16))
    driver.tell(range(16), returns=[1] * 16, lengths=[30] * 16, success=[True] * 16)
    assert teacher.state_dict() != saved["state"]
