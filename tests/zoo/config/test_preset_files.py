import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import parse_yaml
from curriculum_gym.zoo.config.preset_files import (
    load_preset,
    preset_from_data,
    shipped_presets,
    stored_preset,
)
from curriculum_gym.zoo.storage.run_folder import to_yaml

PLAIN = """\
description: café
env: {id: Pendulum-v1}
algorithm:
  type: SAC
  learning_rate: 0.0003
  buffer_size: 1000000
steps: 1000000
"""


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=(), encoding="utf-8", name="my run é.yaml"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_preset(tmp_path / name, overrides)

    return load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace("\n", "\r\n"), "utf-16"),
        (PLAIN.replace("0.0003", "3e-4").replace("1000000", "1e6"), "utf-8"),
        (PLAIN.replace("0.0003", "'3e-4'").replace("1000000", '"1e6"'), "utf-8"),
        (PLAIN.replace("1000000", "1_000_000").replace("SAC", "sac"), "utf-8"),
        (
            PLAIN.replace("1000000", "1000000.0").replace("{id: Pendulum-v1}", "Pendulum-v1"),
            "utf-8",
        ),
    ],
)
def test_files_as_people_save_them_give_the_same_preset(load, text, encoding):
    assert to_yaml(load(text, encoding=encoding).to_data()) == to_yaml(load(PLAIN).to_data())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("- a\n- b", "key: value"),
        (PLAIN + "step: 3", "step: Unknown key 'step'. Did you mean 'steps'"),
        (PLAIN + "steps: 3", "line 8: the key 'steps' already stands on line 7"),
        (PLAIN + "eval:\n\tevery: 3", "line 9.*Use spaces"),
        (PLAIN + "eval: {evry: 3}", "eval.evry: .*Did you mean 'every'"),
        (PLAIN + "eval: {episodes: 2.5}", "eval.episodes: .*whole number"),
        (PLAIN + "name:\n  Try this: now", "name: Expected text.*in quotes"),
        (PLAIN + "seed: true", "seed: Expected a number"),
        (PLAIN + "format: 2", "format: .*Upgrade"),
        (PLAIN + "extends: pendulum-mow", "extends: .*Did you mean 'pendulum-mew'"),
        (PLAIN + "extends: my run é.yaml", "extends: The presets form a circle"),
        (PLAIN + "curriculum: {path: {type: Line, g: [1, 2]}, pace: MEOW}", "pace: .*mean 'MEW'"),
        (PLAIN + "name: !!python/object/apply:os.getcwd []", "tags are not allowed"),
        (PLAIN.replace("0.0003", "fast"), "algorithm: learning_rate must be a finite number"),
        (PLAIN.replace("size: 1000000", "size: 0"), "buffer_size = 0 is out of bounds"),
        (PLAIN.replace("steps: 1000000", ""), "steps: This key is required"),
        (PLAIN + "name: " + "[" * 40 + "]" * 40, "nested over 32"),
        (PLAIN + "extends: ~nobody_here/base.yaml", "extends: There is no file"),
        (PLAIN + "extends: " + "a" * 300, "extends: Unknown preset"),
        (PLAIN + r'curriculum: {path: {type: Waypoints, file: "a\01.csv"}}', "single quotes"),
        (PLAIN + "#" * 10**6, "over the limit"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25)),
            "once aliases are expanded",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(load, text, message):
    with pytest.raises(CurriculumError, match=rf"my run é\.yaml.*{message}"):
        load(text)


def test_extends_merges_replaces_and_removes(load):
    preset = load("extends: humanoid-mew\nalgorithm: {tau: 0.1}\ncurriculum: {pace: {window: 99}}")
    assert (preset.algorithm["tau"], preset.algorithm["batch_size"]) == (0.1, 256)
    assert preset.curriculum["pace"] == {"type": "MEW", "window": 99}
    assert preset.name == "my run é"
    assert load_preset("humanoid-linear").curriculum["pace"] == {"type": "Constant"}
    assert load("extends: humanoid-mew\ncurriculum: null").curricula() == []


def test_another_kind_of_teacher_replaces_the_extended_one(load, tmp_path):
    (tmp_path / "own_teachers.py").write_text(
        "import curriculum_gym as cg\nclass Still(cg.Teacher):\n    names = ('g',)\n"
        "    def __init__(self): ...\n    def update(self, feedback): ...\n    def mix(self): ...\n"
    )
    still = {"type": "own_teachers.Still"}
    assert load(f"extends: gate-gated\ncurriculum: {still}", name="a.yaml").curriculum == still
    back = {"path": {"type": "Line", "g": [1, 2]}, "pace": "Constant"}
    assert load(f"extends: a.yaml\ncurriculum: {back}").curriculum == back
    assert "path" in load("extends: gate-gated\ncurriculum: {type: Curriculum}").curriculum


@pytest.mark.parametrize(
    ("setting", "pointer"),
    [
        ("n_timesteps: !!float 1e5", "'steps'"),
        ("n_envs: 8", "env.n_envs"),
        ("normalize: true", "env.normalize"),
        ("env_wrapper: a.B", "env.wrappers"),
        ("noise_type: normal", "action_noise: {type"),
    ],
)
@pytest.mark.parametrize("place", ["algorithm: {type: TD3, %s}", "algorithm: TD3\n%s"])
def test_rl_zoos_keys_point_to_ours(load, place, setting, pointer):
    with pytest.raises(CurriculumError, match=re.escape(pointer)):
        load("env: Pendulum-v1\nsteps: 9\n" + place % setting)


def test_rl_zoos_values_and_files_point_to_ours(load):
    for text, pointer in [
        (PLAIN.replace("SAC", "SAC\n  action_noise: normal"), "action_noise: Write the noise as"),
        (PLAIN.replace("SAC", "SAC\n  policy_kwargs: dict(a=1)"), "Write it as YAML"),
        ("Hopper-v5:\n  n_timesteps: 100\n  gamma: 0.9", "Write 'env: Hopper-v5'"),
    ]:
        with pytest.raises(CurriculumError, match=pointer):
            load(text)


def test_a_stored_config_is_read_without_what_it_names(tmp_path):
    absent = {"type": "nowhere.Thing", "size": 1}
    config = {"env": {"id": "nowhere:Env-v0", "wrappers": [absent]}, "steps": 9, "versions": {}}
    config |= {"algorithm": absent, "callbacks": [absent], "curriculum": absent}
    preset = stored_preset(config, tmp_path)
    assert preset.algorithm == preset.curriculum == absent


def test_the_file_at_fault_is_the_one_that_is_named(load, tmp_path):
    (tmp_path / "base.yaml").write_text(PLAIN.replace("0.0003", "-1"))
    with pytest.raises(CurriculumError, match=r"base\.yaml: algorithm"):
        load("extends: base.yaml\nalgorithm: {tau: 0.1}")
    with pytest.raises(CurriculumError, match=r"^--set algorithm\.tau: .*out of bounds"):
        load(PLAIN, ["algorithm.gamma=0.9", "algorithm.tau=2"])


def test_overrides(load):
    gated = "curriculum: {path: {type: Line, g: [1, 2]}, pace: MEW, gates: [{type: SuccessGate}]}"
    preset = load(
        PLAIN + gated,
        [
            "algorithm.learning_rate='1e-3'",
            "algorithm.policy_kwargs.net_arch=[8, 8]",
            "algorithm.buffer_size=null",
            "curriculum.gates.0.threshold=.5",
            "curriculum.pace.window=1e3",
            "steps=2_000",
        ],
    )
    expected = {"type": "SAC", "learning_rate": 0.001, "policy_kwargs": {"net_arch": [8, 8]}}
    assert (preset.algorithm, preset.steps) == (expected, 2000)
    (course,) = preset.curricula()
    assert (course.gates[0].threshold, course.pace.window) == (0.5, 1000)
    for bad, message in [
        ("steps", "key=value"),
        ("steps.a=1", "no key"),
        ("curriculum.gates.1.a=1", "index"),
    ]:
        with pytest.raises(CurriculumError, match=message):
            load(PLAIN + gated, [bad])


def test_waypoints_are_found_beside_their_preset_and_copied_in(load, tmp_path):
    (tmp_path / "plans").mkdir()
    (tmp_path / "plans" / "é.csv").write_text("Plan\ng\n2\n3\n")
    base = PLAIN + "curriculum: {path: {type: Waypoints, file: é.csv}, pace: Constant}"
    (tmp_path / "plans" / "base.yaml").write_text(base, encoding="utf-8")
    path = load("extends: plans/base.yaml").curriculum["path"]
    assert path == {"type": "Waypoints", "points": {"g": [2, 3]}}


@pytest.mark.parametrize("name", shipped_presets())
def test_a_printed_preset_reads_back_the_same(name):
    preset = load_preset(name)
    assert preset.description
    assert preset_from_data(parse_yaml(to_yaml(preset.to_data()), name), name) == preset


@given(st.text(st.characters(exclude_categories=["Cs", "Cc", "Z"]) | st.sampled_from("1e_.:# ")))
def test_any_text_stays_text_in_a_config(text):
    assert parse_yaml(to_yaml({"name": text}), "config") == {"name": text}


def test_help_list_and_mistakes_load_no_torch_and_write_nothing(tmp_path):
    code = """
import sys
from curriculum_gym.zoo.cli import main
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as stop:
        print("status", stop.code, "torch" in sys.modules)
"""
    fine = ["--help", "train --help", "list", "list emotion-gated"]
    mistakes = [
        "train pendulum-mew --set algorithm.gamma=2",
        "train pendulum-mew --steps many",
        "train pendulum-mew --set env.id=Pendulom-v1",
        "train grid-linear --set curriculum.path.top_rihgt=[0,1]",
        "eval nowhere",
    ]
    command = [sys.executable, "-c", code, *fine, *mistakes]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    statuses = [line for line in result.stdout.splitlines() if line.startswith("status")]
    assert statuses == ["status 0 False"] * len(fine) + ["status 2 False"] * len(mistakes)
    assert [line[:7] for line in result.stderr.splitlines()] == ["Error: "] * len(mistakes)
    assert list(tmp_path.iterdir()) == []
