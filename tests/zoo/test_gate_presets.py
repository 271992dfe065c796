import numpy as np
import pytest

from curriculum_gym.core.driver import Driver
from curriculum_gym.core.team import combined_targets
from curriculum_gym.envs.point_mass_batch import PointMassGateBatch
from curriculum_gym.zoo import train
from curriculum_gym.zoo.config.preset_files import load_preset

TARGET = {"gate_position": 2.5, "gate_width": 0.5, "drag": 0}


@pytest.mark.parametrize("name", ["uniform", "linear", "gated", "mew", "best"])
def test_presets_differ_only_in_their_curriculum_and_end_on_the_target(name):
    preset, baseline = load_preset(f"gate-{name}"), load_preset("gate-target")
    for key in ("env", "algorithm", "steps", "eval"):
        assert getattr(preset, key) == getattr(baseline, key)
    moved = {"uniform": ["gate_position"], "best": ["drag"]}.get(name, [])
    assert combined_targets(preset.curricula())[0] == {
        key: TARGET[key] for key in ["gate_width", *moved]
    }


def test_gate_uniform_spreads_over_every_position_and_width():
    batch = PointMassGateBatch(2000)
    driver = Driver(load_preset("gate-uniform").curricula(), batch.get_parameters())
    driver.publish(batch.call)
    tasks = batch.reset(seed=0)[0][:, 4:]
    assert tasks.min(axis=0).tolist() == [-4, 0.5, 0]
    assert tasks.max(axis=0).tolist() == [4, 8, 0]
    assert tasks.mean(axis=0) == pytest.approx([0, 4.25, 0], abs=0.2)
    assert abs(np.corrcoef(tasks[:, 0], tasks[:, 1])[0, 1]) < 0.1


def test_gate_best_gets_through_the_narrow_gate(tmp_path):
    # Above the wall the reward is at most exp(−1.8), which discounts to a return under 3.31.
    summary = train("gate-best", out=tmp_path, seed=1, steps=92_160, overrides={"eval.every": 1e6})
    assert summary["target"] == TARGET
    assert summary["eval_discounted_return"] > 5
