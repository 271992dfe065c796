"""The task that ``info`` reports is the one that the env runs, on envs that we did not write."""

import copy
import types

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.atari_wrappers import EpisodicLifeEnv

import curriculum_gym as cg

pytestmark = pytest.mark.filterwarnings("error::curriculum_gym.CurriculumWarning")


class Toy(gym.Env):
    """Reports what ``feel`` finds in it, and runs ``on_reset`` on itself."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def feel_first(self, env):
        """What the first observation would be worked out from."""

    def __init__(self, feel=lambda env: None, on_reset=lambda env: None, **attributes):
        vars(self).update(attributes, feel=feel, on_reset=on_reset)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.on_reset(self)
        return 0, {"draw": self.np_random.random(), "first": self.feel_first(self)}

    def step(self, action):
        return 0, 0.0, True, False, {"felt": self.feel(self)}


class Engine:
    """A simulator written in C: nothing inside it can be seen."""

    __slots__ = ("gravity",)


def felt(env, name, values):
    found = []
    for value in values:
        env.set_task({name: value})
        env.reset()
        found.append(env.step(0)[4]["felt"])
    return found


def calm(env):
    env.wind, env.config = 0.0, {"wind": 0.0}


@pytest.mark.parametrize("name", ["wind", "config.wind"])
@pytest.mark.parametrize("by_apply", [False, True])
def test_what_reset_overwrites_is_in_force_from_the_first_observation(name, by_apply):
    def feel(env):
        return env.wind + env.config["wind"]

    def apply(env, task):
        (vars(env) if name == "wind" else env.config)["wind"] = task[name]

    toy = Toy(feel, calm, feel_first=feel, wind=0.0, config={"wind": 0.0})
    bounds = {name: (0.0, 5.0)}
    way = {"parameters": bounds, "apply": apply} if by_apply else {"attributes": bounds}
    env = cg.CurriculumWrapper(toy, **way)
    for wind in (3, 3, 0, 4, *[1, 2] * 5):
        first = env.reset(options={"task": {name: wind}})[1]["first"]
        assert (first, env.step(0)[4]["felt"], type(toy)) == (wind, wind, Toy)


def test_a_value_that_cannot_be_held_through_a_reset_is_refused():
    def gust(env, task):
        env.wind = task["most"] * env.np_random.random()

    env = cg.CurriculumWrapper(Toy(on_reset=calm), parameters={"most": (1, 5)}, apply=gust)
    with pytest.raises(cg.CurriculumError, match=r"overwrites wind.*reset_options"):
        env.reset()


def test_an_attribute_that_an_episode_uses_up_is_set_again():
    def burn(env):
        env.fuel -= 1
        return env.fuel + 1

    def fill(env, task):
        env.fuel = task["fuel"]

    bounds = {"fuel": (1, 9)}
    for way in ({"attributes": bounds}, {"parameters": bounds, "apply": fill}):
        assert felt(cg.CurriculumWrapper(Toy(burn, fuel=9), **way), "fuel", [5] * 3) == [5] * 3


def test_apply_runs_again_when_reset_overwrites_what_it_derived():
    def rebuild(env):
        env.world = types.SimpleNamespace(pull=np.array([0.0, -9.8]))

    def apply(env, task):
        env.world.pull[1] = -2 * task["g"]

    toy = Toy(lambda env: env.world.pull[1], rebuild)
    rebuild(toy)
    env = cg.CurriculumWrapper(toy, parameters={"g": (1, 9)}, apply=apply)
    assert felt(env, "g", [3, 3, *range(1, 10), 9]) == [-6, -6, *range(-2, -20, -2), -18]


@pytest.mark.parametrize("engine", [Engine(), None])
def test_apply_runs_again_when_reset_builds_a_simulator(engine):
    toy = Toy(lambda env: env.engine.gravity, lambda env: setattr(env, "engine", Engine()))
    toy.engine = engine
    env = cg.CurriculumWrapper(
        toy,
        parameters={"g": (1, 9)},
        apply=lambda env, task: env.engine and setattr(env.engine, "gravity", task["g"]),
    )
    assert felt(env, "g", [3, 3, 5]) == [3, 3, 5]


def test_what_apply_writes_into_mujocos_state_outlasts_the_reset():
    def launch(env, task):
        env.data.qvel[0], env.data.xfrc_applied[1, 0] = task["speed"], 10 * task["speed"]

    env = cg.CurriculumWrapper(gym.make("Hopper-v5"), parameters={"speed": (0, 3)}, apply=launch)
    plain = gym.make("Hopper-v5").reset(seed=0)[0]
    for speed in (2, 2, 1, 3):
        observation = env.reset(seed=0, options={"task": {"speed": speed}})[0]
        assert observation.tolist() == [*plain[:5], speed, *plain[6:]]
        env.step(np.zeros(3))
        assert env.unwrapped.data.xfrc_applied[1, 0] == 10 * speed


def test_an_apply_that_rebuilds_the_env_never_wipes_out_a_reset():
    def rebuild(env, task):
        env.engine, env.position, env.size = Engine(), -1, task["size"]

    def start(env):
        env.engine, env.position = Engine(), 1

    toy = Toy(lambda env: (env.size, env.position), start, engine=Engine(), position=0)
    env = cg.CurriculumWrapper(toy, parameters={"size": (1, 9)}, apply=rebuild)
    assert felt(env, "size", [3, 3, 5]) == [(3, 1), (3, 1), (5, 1)]


def test_dots_reach_keys_and_choices_keep_the_envs_own_tuple():
    toy = Toy(lambda env: env.config["road"]["density"], config={"road": {"density": 1.0}})
    toy.shape = (8, 8)
    attributes = {"config.road.density": (0.5, 3.0), "shape": {"choices": [[4, 4], [8, 8]]}}
    env = cg.CurriculumWrapper(toy, attributes=attributes)
    assert env.get_task() == {"config.road.density": 1, "shape": 1}
    assert felt(env, "config.road.density", [2]) == [2]
    with pytest.raises(cg.CurriculumError, match=r"Unknown key of dict: 'densty'.*'density'"):
        cg.CurriculumWrapper(toy, attributes={"config.road.densty": (0, 1)})


def set_density(env, task):
    env.config["density"] = task["config.density"]


@pytest.mark.parametrize("way", ["attributes", "parameters"])
def test_envs_that_were_given_one_config_each_run_their_own_task(way):
    def road(config):
        helper = types.SimpleNamespace(config=config)
        return Toy(
            lambda env: (helper.config["density"], config["density"]), config=config, h=helper
        )

    shared = {"density": 1.0}
    arguments = {
        way: {"config.density": (1.0, 9.0)},
        "apply": set_density if way[0] == "p" else None,
    }
    envs = [cg.CurriculumWrapper(road(shared), **arguments) for _ in range(3)]
    for env, density in zip(envs, (2, 2, 5), strict=True):
        env.reset(options={"task": {"config.density": density}})
    assert [env.step(0)[4]["felt"] for env in envs] == [(2, 2), (2, 2), (5, 5)]
    assert shared == {"density": 1}


def test_a_shared_config_that_reset_goes_back_to_is_left_as_it_was():
    class Road(Toy):
        DEFAULTS = config = {"density": 1.0}  # noqa: RUF012

    def road():
        toy = Road(
            lambda env: env.config["density"], lambda env: setattr(env, "config", Road.DEFAULTS)
        )
        return cg.CurriculumWrapper(toy, attributes={"config.density": (1.0, 9.0)})

    envs = [road(), road()]
    for densities in ([1, 1], [2, 5], [2, 3]):
        for env, density in zip(envs, densities, strict=True):
            env.reset(options={"task": {"config.density": density}})
        assert [env.step(0)[4]["felt"] for env in envs] == densities
    assert Road.DEFAULTS == {"density": 1}


def test_configs_that_apply_chooses_between_are_left_as_they_were():
    def choose(env, task):
        env.config = task["config"]

    easy, hard = types.SimpleNamespace(density=1), types.SimpleNamespace(density=7)
    toy = Toy(lambda env: env.config.density, config=easy)
    env = cg.CurriculumWrapper(toy, parameters={"config": {"choices": [easy, hard]}}, apply=choose)
    assert felt(env, "config", [1, 0, 1]) == [7, 1, 7]
    assert (easy.density, hard.density) == (1, 7)


def test_a_shared_object_that_cannot_be_copied_is_refused():
    simulator = Toy(wind=1.0)
    first = cg.CurriculumWrapper(Toy(simulator=simulator), attributes={"simulator.wind": (0, 5)})
    with pytest.raises(cg.CurriculumError, match="Two envs share the Toy at simulator"):
        cg.CurriculumWrapper(Toy(simulator=simulator), attributes={"simulator.wind": (0, 5)})
    assert first.unwrapped.simulator is simulator


def test_a_levels_methods_are_reachable():
    levels = [Toy(action_masks=lambda mask=mask: mask) for mask in ("a", "b")]
    env = gym.make("CurriculumLevels-v0", levels=levels)
    for level, mask in enumerate("ab"):
        env.reset(options={"task": {"level": level}})
        assert env.get_wrapper_attr("action_masks")() == mask


@pytest.mark.parametrize(
    "way",
    [
        {"attributes": {"g": (1.0, 9.0)}},
        {"kwargs": {"g": (1.0, 9.0)}},
        {"parameters": {"g": (1, 9)}, "apply": lambda env, task: setattr(env, "g", task["g"])},
    ],
    ids=lambda way: next(iter(way)),
)
def test_a_task_reaches_whichever_level_runs(way):
    env = cg.CurriculumWrapper(gym.make("CurriculumLevels-v0", levels=["Pendulum-v1"] * 2), **way)
    for level, g in [(0, 3), (1, 3), (1, 5), (0, 5)]:
        stock = gym.make("Pendulum-v1", g=g)
        env.reset(seed=0, options={"task": {"level": level, "g": g}}), stock.reset(seed=0)
        assert np.array_equal(env.step([0.0])[0], stock.step([0.0])[0])


class OwnChance(Toy):
    def reset(self, *, seed=None, options=None):
        return np.random.default_rng(seed).integers(10**9), {}


class Forgetful(Toy):
    def reset(self, *, seed=None, options=None):
        return self.np_random.integers(10**9), {}


class Deaf(Toy):
    def reset(self, *, seed=None, options=None):
        return np.random.default_rng().integers(10**9), {}


class DropsSeed(gym.Wrapper):
    def reset(self, **_):
        return self.env.reset()


@pytest.mark.parametrize("kind", [OwnChance, Forgetful])
@pytest.mark.parametrize("between", [DropsSeed, gym.Wrapper])
def test_a_levels_seed_reaches_the_env(kind, between):
    env = cg.CurriculumWrapper(between(kind()), seeds=9)
    for seed in (4, 4, 7):
        start = env.reset(options={"task": {"seed": seed}})[0]
        assert start == np.random.default_rng(seed).integers(10**9)
    assert "reset" not in vars(env.unwrapped)


def test_levels_that_a_seed_cannot_make_are_refused():
    class Carries(gym.Wrapper):
        def reset(self, **_):
            return 0, {}

    with pytest.raises(cg.CurriculumError, match="starts differently each time"):
        cg.CurriculumWrapper(Deaf(), seeds=9).reset()
    with pytest.raises(cg.CurriculumError, match="never reached it"):
        cg.CurriculumWrapper(Carries(Toy()), seeds=9).reset()
    with pytest.raises(cg.CurriculumError, match="EpisodicLifeEnv resets the game only"):
        cg.CurriculumWrapper(EpisodicLifeEnv(Toy()), seeds=9)


@pytest.mark.parametrize(
    ("make", "message"),
    [(lambda: gym.make("Pendulum-v1"), "Did you mean 'x_init'"), (Toy, "none to choose from")],
)
def test_an_option_that_reset_never_reads_is_refused(make, message):
    with pytest.raises(cg.CurriculumError, match=message):
        cg.CurriculumWrapper(make(), options={"x_int": (0.1, 1)}).reset()


@pytest.mark.parametrize("keep", [lambda options: options, dict, copy.deepcopy, lambda o: {**o}])
def test_options_that_an_env_keeps_for_later_are_let_be(keep):
    class Keeper(Toy):
        def reset(self, *, seed=None, options=None):
            self.options = keep(options)
            return 0, {}

    env = cg.CurriculumWrapper(Keeper(lambda env: env.options["x"]), options={"x": (0, 9)})
    assert felt(env, "x", [3, 4]) == [3, 4]


@pytest.mark.parametrize("outer", [lambda env: env, cg.CurriculumWrapper])
def test_a_seed_is_a_level(outer):
    env = outer(cg.CurriculumWrapper(Toy(), seeds=5))
    infos = [env.reset(seed=0)[1], *(env.reset()[1] for _ in range(60))]
    drawn = {(info["task"]["seed"], info["draw"]) for info in infos}
    assert drawn == {(seed, Toy().reset(seed=seed)[1]["draw"]) for seed in range(5)}
    env.set_task({"seed": 3})
    assert {env.reset(seed=seed)[1]["task"]["seed"] for seed in range(9)} == {3}
    with pytest.raises(cg.CurriculumError, match="out of bounds"):
        env.set_task({"seed": 77})
    env.pin_task({"seed": 77})
    assert env.reset()[1]["draw"] == Toy().reset(seed=77)[1]["draw"]


@pytest.mark.parametrize("name", ["g", "cost"])
def test_episodes_that_never_end_are_reported_if_the_task_waits_for_one(name, recwarn):
    env = cg.CurriculumWrapper(
        gym.make("Pendulum-v1").unwrapped,
        attributes={"g": (1.0, 12.0)},
        reward_weights={"cost": "rest"},
        curriculum=cg.Curriculum(cg.Line(**{name: (2, 9)}), cg.Constant(100)),
    )
    env.reset(seed=0)
    for _ in range(3100):
        env.step([0.0])
    messages = [str(one.message)[:35] for one in recwarn]
    assert messages == ["No episode has ended in 1,500 steps"] * (name == "g")
