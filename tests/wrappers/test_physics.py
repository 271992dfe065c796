import gymnasium as gym
import mujoco
import numpy as np
import pytest

import curriculum_gym as cg

BOX = """
<mujoco>
  <option timestep="0.002"/>
  <worldbody>
    <geom type="plane" size="20 20 1"/>
    <body pos="0 0 0.1">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint type="slide" axis="0 0 1"/>
      <geom type="box" size="0.1 0.1 0.1" mass="2"/>
    </body>
  </worldbody>
  <actuator><motor joint="x" gear="4" ctrlrange="-1 1"/></actuator>
</mujoco>
"""


@pytest.fixture
def box(tmp_path):
    """A box on a floor, whose motion has closed forms."""
    (tmp_path / "box.xml").write_text(BOX)
    bare = gym.make("InvertedPendulum-v5", xml_file=str(tmp_path / "box.xml"))
    env = cg.CurriculumWrapper(bare, physics=True)

    def place(task, height, speed=0.0):
        env.set_task(task)
        env.reset(seed=0)
        env.unwrapped.set_state(np.array([0, height]), np.array([speed, 0.0]))
        return env.unwrapped

    return place


def test_acceleration_in_the_air_follows_gravity_mass_and_strength(box):
    env = box({"gravity": 0.5, "mass": 4, "actuator_strength": 3}, height=5)
    env.do_simulation(np.ones(1), 1)
    assert env.data.qacc == pytest.approx([3 * 4 / (4 * 2), -9.81 / 2])


def test_lower_friction_lengthens_a_slide(box):
    env = box({"contact_friction": 0.2}, height=0, speed=2)
    env.do_simulation(np.zeros(1), 1000)
    assert env.data.qpos[0] == pytest.approx(2**2 / (2 * 0.2 * 9.81), rel=0.05)


def test_scaling_matches_a_model_built_heavier_and_never_compounds():
    env = cg.CurriculumWrapper(gym.make("Hopper-v5"), physics={"mass": (0.5, 4)})
    for factor in (2, 3, 2):
        env.set_task({"mass": factor})
        env.reset(seed=0)
    spec = mujoco.MjSpec.from_file(env.unwrapped.fullpath)
    for geom in spec.geoms:
        geom.density *= 2
    model, heavier = env.unwrapped.model, spec.compile()
    for field in ("body_mass", "body_inertia", "body_subtreemass", "dof_invweight0"):
        assert getattr(model, field) == pytest.approx(getattr(heavier, field)), field


def test_a_name_picks_out_one_object_and_multiplies_with_the_whole():
    task = {"mass": 2, "mass.torso": 3, "damping": 0.5, "damping.leg_joint": 4}
    task["actuator_strength.foot_joint"] = 2
    env = cg.CurriculumWrapper(gym.make("Hopper-v5"), physics=list(task), task=task)
    env.reset(seed=0)
    model, data, stock = env.unwrapped.model, env.unwrapped.data, gym.make("Hopper-v5").unwrapped
    assert model.body_mass[1:] / stock.model.body_mass[1:] == pytest.approx([6, 2, 2, 2])
    data.qvel[:], data.ctrl[:] = 1, 1
    mujoco.mj_forward(model, data)
    assert data.qfrc_passive[3:] == pytest.approx([-0.5, -2, -0.5])
    assert data.qfrc_actuator[3:] == pytest.approx([200, 200, 400])


def floor_frictions(env):
    """The friction that MuJoCo gives each geom's contact, with the robot sunk into the floor."""
    model, data = env.unwrapped.model, env.unwrapped.data
    data.qpos[1] -= 3
    mujoco.mj_forward(model, data)
    return {model.geom(one.geom2).name: one.friction[0] for one in data.contact if not one.geom1}


@pytest.mark.parametrize("factor", [0.1, 3])
@pytest.mark.parametrize("geom", ["floor", "foot_geom", "thigh_geom"])
def test_one_geoms_friction_scales_its_contacts_and_no_others(geom, factor):
    name = f"contact_friction.{geom}"
    env = cg.CurriculumWrapper(gym.make("Hopper-v5"), physics=[name])
    env.reset(seed=0)
    own = floor_frictions(env)
    env.reset(seed=0, options={"task": {name: factor}})
    wanted = {one: own[one] * (factor if geom in (one, "floor") else 1) for one in own}
    assert len(own) == 4
    assert floor_frictions(env) == pytest.approx(wanted)


def test_physics_scales_each_levels_own_model_once():
    env = gym.make("CurriculumLevels-v0", levels=["Hopper-v5"] * 2)
    own = gym.make("Hopper-v5").unwrapped.model.body_mass.sum()
    env = cg.CurriculumWrapper(env, physics=["mass"], task={"mass": 2})
    for level in (0, 1, 0, 1):
        env.reset(options={"task": {"level": level}})
        assert env.unwrapped.model.body_mass.sum() == pytest.approx(2 * own)


def test_the_defaults_change_nothing():
    def trajectory(env):
        env.reset(seed=0)
        return [env.step(np.full(3, 0.3))[0] for _ in range(15)]

    wrapped = cg.CurriculumWrapper(gym.make("Hopper-v5"), physics=True)
    assert np.array_equal(trajectory(wrapped), trajectory(gym.make("Hopper-v5")))


def test_nan_gravity_never_reaches_the_simulator():
    env = cg.CurriculumWrapper(gym.make("Hopper-v5"), physics=["gravity"])
    with pytest.raises(cg.CurriculumError, match="finite"):
        env.set_task({"gravity": np.nan})
    env.reset()
    assert env.unwrapped.model.opt.gravity[2] == -9.81


@pytest.mark.parametrize(
    ("physics", "message"),
    [
        (["friction"], "Did you mean 'contact_friction'"),
        (["mass.tors"], "Unknown body in mass.tors: 'tors'. Did you mean 'torso'"),
        (["gravity.torso"], "Unknown physics parameter"),
        ({"gravity": (-12, -1)}, "multiplies"),
        ({"mass.torso": (0, 1)}, "multiplies"),
    ],
)
def test_bad_physics(physics, message):
    with pytest.raises(cg.CurriculumError, match=message):
        cg.CurriculumWrapper(gym.make("Hopper-v5"), physics=physics)
