"""Constructor arguments, and attributes that a constructor builds on."""

import copy
import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from gymnasium.envs.registration import EnvSpec

import curriculum_gym as cg
from curriculum_gym.wrappers.listing import list_knobs


class Toy(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {"felt": self.feel()}


class Field(Toy):
    DEPTH = 2

    def __init__(self, width=2.0, count=3, config=None):
        self.width, self.config = width, config or {"slope": 1.0}
        self._cells = count
        self.cells = list(range(count))
        self.density = 1.0
        self._weigh()

    def _weigh(self):
        self.weight = self.density * self.width * self.DEPTH * self.config["slope"]

    def feel(self):
        return self.weight * len(self.cells)


def felt(env, **task):
    return env.reset(options={"task": task})[1]["felt"]


def registered(entry_point, **kwargs):
    return gym.make(EnvSpec("Mine-v0", entry_point), disable_env_checker=True, **kwargs)


def rollout(env, task=None, steps=12):
    env.action_space.seed(0)
    found = [env.reset(seed=0, options=task and {"task": task})[0]]
    return np.array(found + [env.step(env.action_space.sample())[0] for _ in range(steps)])


@pytest.mark.parametrize("make", [lambda kind, **given: kind(**given), registered])
@pytest.mark.parametrize(
    ("name", "own"),
    [("width", 5), ("density", 1), ("DEPTH", 2), ("_cells", 3), ("config.slope", 1)],
)
def test_what_the_constructor_derives_follows_the_attribute(make, name, own):
    config = {"slope": 1.0}
    env = cg.CurriculumWrapper(make(Field, width=5.0, config=config), attributes={name: (1, 9)})
    for value in (4, own, 7):
        assert felt(env, **{name: value}) == pytest.approx(30 * value / own)
    assert (config, Field.DEPTH, type(env.unwrapped)) == ({"slope": 1}, 2, Field)


def test_cartpole_moves_as_one_built_to_that_size():
    cart = gym.make("CartPole-v1")
    cart.unwrapped.masscart = 3.0
    env = cg.CurriculumWrapper(cart, attributes={"masspole": (0.1, 1.0), "length": (0.5, 2.0)})
    cart.unwrapped.tau = 0.01
    env.reset(options={"task": {"masspole": 1, "length": 2}})
    env.unwrapped.state = np.zeros(4)
    # Upright and at rest: θ̈ = −(F/M) / (l (4/3 − m/M)), and ẍ = F/M − m l θ̈ / M.
    spin = -2.5 / (2 * (4 / 3 - 0.25))
    assert env.step(1)[0][[1, 3]] == pytest.approx([0.01 * (2.5 - 0.5 * spin), 0.01 * spin])


def test_two_wrappers_may_each_move_a_part_of_one_derived_value():
    inner = cg.CurriculumWrapper(Field(), attributes={"width": (1.0, 9.0)})
    env = cg.CurriculumWrapper(inner, attributes={"density": (1.0, 9.0)})
    for width, density in [(3, 1), (3, 5), (4, 2), (2, 2), (2, 1)]:
        assert felt(env, width=width, density=density) == 6 * width * density


def test_an_env_is_not_built_again_for_an_attribute_that_it_only_stores():
    built = []

    class Robot(Toy):
        def __init__(self, speed=1.0):
            self.speed, self.link = speed, object()
            built.append(self)

        def feel(self):
            return self.speed

    env = cg.CurriculumWrapper(Robot(), attributes={"speed": (1, 5)})
    assert (felt(env, speed=3), len(built)) == (3, 1)


@dataclasses.dataclass
class Settings:
    mass: float = 1.0


class Simulated(Toy):
    """Hands its mass to something that cannot be looked into, and counts what is left open."""

    open = 0

    def __init__(self, settings, scale=1):
        self.settings, self._scale = settings, scale
        mass = settings.mass * scale
        self.feel = lambda: mass + self.rng.random()
        self.rng = np.random.default_rng()
        Simulated.open += 1

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def close(self):
        Simulated.open -= 1


@pytest.mark.parametrize(
    ("argument", "make"),
    [
        ("attributes", Simulated),
        ("kwargs", Simulated),
        ("kwargs", lambda **given: registered(lambda **inner: Simulated(**inner), **given)),
    ],
)
def test_a_simulator_is_built_again_seeded_and_closed(argument, make):
    def run():
        env = make(settings=shared, scale=10)
        env = cg.CurriculumWrapper(env, **{argument: {"settings.mass": (1.0, 9.0)}})
        env.reset(seed=0)
        found = [felt(env, **{"settings.mass": mass}) for mass in (3, 3, 1, 8)]
        env.close()
        return found

    shared, Simulated.open = Settings(), 0
    assert run() == run()
    assert (np.floor(run()).tolist(), shared.mass, Simulated.open) == ([30, 30, 10, 80], 1, 0)


def test_kwargs_give_the_env_that_they_would_have_made():
    lake = cg.CurriculumWrapper(
        gym.make("FrozenLake-v1", map_name="8x8"), kwargs={"success_rate": (0.2, 1)}
    )
    assert lake.get_task() == {"success_rate": 1 / 3}
    for rate in (1, 0.5, 1 / 3):
        stock = gym.make("FrozenLake-v1", map_name="8x8", success_rate=rate)
        assert np.array_equal(rollout(lake, {"success_rate": rate}), rollout(stock))


@pytest.mark.parametrize("make", [HopperEnv, lambda **given: gym.make("Hopper-v5", **given)])
def test_a_rebuilt_env_keeps_its_physics_and_what_was_edited_by_hand(make):
    stock, hopper = make(reset_noise_scale=0.1, frame_skip=2), make(reset_noise_scale=0.1)
    stock.unwrapped.model.opt.gravity[2] *= 2
    for one in (stock, hopper):
        one.unwrapped.model.dof_damping[4] = 9
    env = cg.CurriculumWrapper(hopper, kwargs={"frame_skip": (1, 4)}, physics=["gravity"])
    env.reset(options={"task": {"gravity": 2}})
    env.set_task({"gravity": 2, "frame_skip": 2})
    assert np.array_equal(rollout(env), rollout(stock))


def test_an_env_of_ours_keeps_its_task_when_it_is_rebuilt():
    class Prize(cg.TaskEnv, Toy):
        def __init__(self, size=1):
            super().__init__([cg.Parameter("prize", 0, 9, 0)])
            self.size = size

        def feel(self):
            return self.size * self.task["prize"]

    env = cg.CurriculumWrapper(Prize(), kwargs={"size": (1, 5)})
    assert [felt(env, prize=3, size=size) for size in (2, 4)] == [6, 12]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_from_where_the_env_stands(clone):
    env = cg.CurriculumWrapper(gym.make("Pendulum-v1"), kwargs={"g": (1.0, 9.0)})
    rollout(env, {"g": 2})
    twin = clone(env)
    assert np.array_equal(twin.step([0.0])[0], env.step([0.0])[0])
    assert np.array_equal(rollout(twin, {"g": 4}), rollout(gym.make("Pendulum-v1", g=4)))


def test_the_spaces_make_room_for_every_task():
    bounds = {"max_torque": (0.5, 4.0), "max_speed": (1.0, 20.0)}
    env = cg.CurriculumWrapper(gym.make("Pendulum-v1"), attributes=bounds)
    for torque in (0.5, 4):
        env.reset(options={"task": {"max_torque": torque}})
        env.step(env.action_space.high)
        assert env.unwrapped.last_u == torque
        assert (env.action_space.high, env.observation_space.high[2]) == (4, 20)


def test_bounds_that_hold_only_together_are_accepted():
    class Span(Toy):
        def __init__(self, least=5, most=5):
            self.feel = lambda: most - least
            assert least <= most

    env = cg.CurriculumWrapper(registered(Span), kwargs={"least": (1, 5), "most": (2, 9)})
    assert felt(env, least=2, most=4) == 2


def test_minigrid_attributes_that_every_reset_builds_on_are_only_set():
    rooms = gym.make("minigrid:MiniGrid-DoorKey-8x8-v0")
    env = cg.CurriculumWrapper(rooms, attributes={"width": (5, 9), "max_steps": (9, 999)})
    rooms.unwrapped.mark = True
    env.reset(options={"task": {"width": 6}})
    assert (env.unwrapped.grid.width, env.unwrapped.mark) == (6, True)


class Unrecorded(Toy):
    def __init__(self, scale=1.0):
        self.mass = 1.0
        self.weight = scale * self.mass


class Drawn(Toy):
    def __init__(self):
        self.size = 3
        self.prizes = np.random.default_rng().random(self.size)


class Unused(Toy):
    def __init__(self):
        self.size = 3
        self.is_empty = self.size == 0


class Unclipped(Toy):
    def __init__(self):
        self.most = 9
        self.action_space = gym.spaces.Box(-self.most, self.most)


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("FrozenLake-v1", {"kwargs": {"map_name": {"choices": ["4x4", "8x8"]}}}, r"Discrete\(64\)"),
        ("FrozenLake-v1", {"kwargs": {"success_rat": (0, 1)}}, "Did you mean 'success_rate'"),
        ("FrozenLake-v1", {"kwargs": {"map_name": {"choices": ["5x5"]}}}, "5x5.*fails: KeyError"),
        (
            gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), np.float32(-1), np.float32(1)),
            {"attributes": {"max_torque": (1.0, 4.0)}},
            "4.0, the action_space",
        ),
        ("Acrobot-v1", {"attributes": {"LINK_MAS_1": (1, 2)}}, "Did you mean 'LINK_MASS_1'"),
        (Unclipped(), {"attributes": {"most": (1, 9)}}, "the action_space"),
        (Unrecorded(7), {"attributes": {"mass": (1, 9)}}, "no record of the scale.*gym.make"),
        (Drawn(), {"attributes": {"size": (1, 9)}}, "draws prizes at random"),
        (Unused(), {"attributes": {"size": (1, 9)}}, "has no effect"),
        (Field(config={"slope": 1}), {"kwargs": {"config.slop": (1, 9)}}, "has no key 'slop'"),
    ],
)
def test_a_task_that_cannot_be_in_force_is_refused_at_once(env, arguments, message):
    with pytest.raises(cg.CurriculumError, match=message):
        cg.CurriculumWrapper(gym.make(env) if isinstance(env, str) else env, **arguments)


def test_an_apply_answers_for_what_cannot_be_built_again():
    def weigh(env, task):
        env.weight = 7 * env.mass

    env = cg.CurriculumWrapper(
        Unrecorded(7), attributes={"mass": (1, 9)}, apply=weigh, task={"mass": 2}
    )
    assert env.unwrapped.weight == 14


def test_the_listing_has_each_kind_of_knob():
    assert set(list_knobs(Field(count=4))) == {
        ("width", "attributes", 2),
        ("density", "attributes", 1),
        ("weight", "attributes", 4),
        ("DEPTH", "attributes", 2),
        ("config.slope", "attributes", 1),
        ("width", "kwargs", 2),
        ("count", "kwargs", 4),
    }
    names = [knob.name for knob in list_knobs(gym.make("Hopper-v5")) if knob.kind == "physics"]
    assert {"damping", "mass.torso", "actuator_strength.leg_joint"} < set(names)
    assert len(cg.CurriculumWrapper(gym.make("Hopper-v5"), physics=names).get_task()) == len(names)
