"""Physics multipliers on models unlike Gymnasium's own."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import curriculum_gym as cg

SLIDER = """<mujoco><option gravity="0 0 0"/><worldbody><body>
<joint name="x" type="slide" axis="1 0 0" range="-1 1" damping="30"/><geom size=".1" mass="2"/>
</body></worldbody><actuator>{}</actuator></mujoco>"""
WELDED = """<mujoco><worldbody><body name="a" mocap="true"/><body name="b" pos="1 0 1"><freejoint/>
<geom size=".1"/></body></worldbody><equality><weld body1="a" body2="b"/></equality></mujoco>"""


class Bare(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, xml, on_reset=lambda env: None):
        self.xml, self.on_reset = xml, on_reset
        self.build()

    def build(self):
        self.model = mujoco.MjModel.from_xml_string(self.xml)
        self.data = mujoco.MjData(self.model)

    def reset(self, *, seed=None, options=None):
        self.on_reset(self)
        return 0, {}


def force(env, task):
    """The actuators' force on the slider, in one fixed state."""
    env.reset(options={"task": task})
    data = env.unwrapped.data
    data.qpos[:], data.qvel[:], data.ctrl[:], data.act[:] = 0.1, 0.2, 0.7, 0.7
    mujoco.mj_forward(env.unwrapped.model, data)
    return data.qfrc_actuator.item()


@pytest.mark.parametrize(
    "actuator",
    [
        '<motor joint="x" gear="3"/>',
        '<position joint="x" kp="50" kv="4" gear="2"/>',
        '<position joint="x" kp="5000" forcerange="-7 7"/>',
        '<velocity joint="x" kv="9"/>',
        '<damper joint="x" kv="20" ctrlrange="0 1"/>',
        '<muscle joint="x" lengthrange="-1 1" force="40"/>',
        '<muscle joint="x" lengthrange="-1 1"/>',
    ],
)
def test_twice_the_strength_is_twice_the_force_in_any_state(actuator):
    env = cg.CurriculumWrapper(Bare(SLIDER.format(actuator)), physics=["actuator_strength"])
    assert abs(force(env, {"actuator_strength": 1})) > 1
    assert force(env, {"actuator_strength": 2}) == pytest.approx(2 * force(env, {}))


def test_strength_scales_a_joints_own_force_limit():
    xml = SLIDER.format('<motor joint="x" gear="90"/>').replace(
        "range=", 'actuatorfrcrange="-5 5" range='
    )
    env = cg.CurriculumWrapper(Bare(xml), physics=["actuator_strength.x"])
    assert force(env, {"actuator_strength.x": 3}) == 15


def test_a_muscle_does_not_grow_with_the_body():
    bare = Bare(SLIDER.format('<muscle joint="x" lengthrange="-1 1"/>'))
    own = force(gym.Wrapper(bare), {})
    assert force(cg.CurriculumWrapper(bare, physics=["mass"]), {"mass": 3}) == pytest.approx(own)


@pytest.mark.skipif(not hasattr(mujoco.mjtGain, "mjGAIN_DCMOTOR"), reason="MuJoCo is too old")
def test_an_actuator_whose_gains_are_no_multipliers_is_refused_by_name():
    both = '<motor name="a" joint="x"/><dcmotor name="b" joint="x" motorconst=".1" resistance="2"/>'
    with pytest.raises(cg.CurriculumError, match="force of the actuator b,"):
        cg.CurriculumWrapper(Bare(SLIDER.format(both)), physics=["actuator_strength"])
    env = cg.CurriculumWrapper(Bare(SLIDER.format(both)), physics=["actuator_strength.a"])
    assert force(env, {"actuator_strength.a": 2}) - force(env, {}) == pytest.approx(0.7)


def test_a_weld_keeps_the_offset_that_the_env_gave_it():
    bare = Bare(WELDED)
    bare.model.eq_data[0, 3:6] = 0
    before = bare.model.eq_data.copy()
    cg.CurriculumWrapper(bare, physics=["mass"]).reset(options={"task": {"mass": 2}})
    assert np.array_equal(bare.model.eq_data, before)


@pytest.mark.parametrize(
    ("on_reset", "own_mass"), [(Bare.build, 2), (lambda env: env.model.body_mass.put(1, 5), 5)]
)
def test_a_model_that_reset_rebuilds_or_edits_is_scaled_again(on_reset, own_mass):
    env = cg.CurriculumWrapper(Bare(SLIDER.format(""), on_reset), physics=["mass"])
    for factor in (3, 3, 2, 1):
        env.reset(options={"task": {"mass": factor}})
        assert env.unwrapped.model.body_mass[1] == factor * own_mass


@pytest.mark.parametrize("knob", ["gravity", "contact_friction"])
@pytest.mark.parametrize("name", ["Reacher", "Swimmer", "Pusher", "Hopper", "InvertedPendulum"])
def test_a_knob_warns_exactly_when_it_changes_no_motion(name, knob, recwarn):
    env = cg.CurriculumWrapper(gym.make(f"{name}-v5"), physics=True)
    ends = []
    for factor in (0.1, 5):
        env.reset(seed=0, options={"task": {knob: factor}})
        ends.append([env.step(env.action_space.high / 2)[0] for _ in range(60)][-1])
    warned = [str(one.message).split()[0] for one in recwarn if "no effect" in str(one.message)]
    assert warned == [knob] * np.allclose(*ends, rtol=0, atol=1e-8)
