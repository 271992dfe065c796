import pytest

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import with_numbers
from curriculum_gym.zoo.config.pairs import parse_pairs, parse_task
from curriculum_gym.zoo.config.preset_files import parse_overrides


@pytest.mark.parametrize(
    "text",
    [
        "a=1,b=-0.2",
        "a = 1  b = -2e-1",
        "\ufeffa=1; b=\u22120.2;",
        "a='1', b=\"-.2\"",
        " a=1e0\tb=-0.2, ",
    ],
)
def test_set_and_task_take_the_same_spellings(text):
    assert (
        with_numbers(parse_overrides([text])) == parse_task("--task", text) == {"a": 1, "b": -0.2}
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("description=3 runs, lr=1", "3 runs, lr=1"),
        ("prompt=Solve 2, x=3", "Solve 2, x=3"),
        ("prompt='1, x=3'", "1, x=3"),
        ("net={pi: [8, 8], note: a=b}", {"pi": [8, 8], "note": "a=b"}),
    ],
)
def test_a_value_with_an_equals_sign_in_it_stays_whole(text, value):
    assert list(parse_overrides([text]).values()) == [value]


def test_ranges():
    assert parse_pairs("--bounds", "a=0 : 1 b=2:3", "low:high") == {"a": (0, 1), "b": (2, 3)}


@pytest.mark.parametrize("text", ["", "a", "=1", "a=", "a=0,5", "a=1,a=2", "a=1:2", "a=x,b=1"])
def test_a_malformed_task_is_refused(text):
    with pytest.raises(CurriculumError, match="--task"):
        parse_task("--task", text)
