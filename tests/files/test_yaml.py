import pytest

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import as_number, parse_yaml


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{gamma: 0,95}", "'95' stands alone.*decimal point"),
        ("{a: {every: 10,000, b: 1}}", "'000' stands alone.*thousands"),
        ("[{steps: 1,000,000}]", "'000' stands alone"),
        ("{every:5000}", "'every:5000' stands alone.*needs a space"),
        ("[0,5, 1,5]", "'0,5' could be one number or two"),
        ("[1, 2, -3,5]", "'3,5' could be one number or two"),
        ("[10,000]", "'10,000' could be"),
        ("{text: hello, world}", "'world' stands alone"),
        ("[10,000, 20,000]", "'10,000' could be"),
        (r'"C:\Users\me"', "single quotes"),
        (r'"\UFFFFFFFF"', "single quotes"),
        ("!!binary aGk=", "tags are not allowed"),
        ("!!float [1]", "tags are not allowed"),
    ],
)
def test_what_yaml_would_misread_is_refused_by_line(line, message):
    with pytest.raises(CurriculumError, match=f"^file, line 2: .*{message}"):
        parse_yaml(f"first: 1\nsecond: {line}\n", "file")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("{a: 1,b: 2,}", {"a": 1, "b": 2}),
        ("{a: , b: null, c: ''}", {"a": None, "b": None, "c": ""}),
        ('{"a":1}', {"a": 1}),
        ("[64,64,0]", [64, 64, 0]),
        ("[ 0,5 ]", [0, 5]),
        ("[1,  # not 1,5\n 2]", [1, 2]),
        ("{a: &x '', b: *x}", {"a": "", "b": ""}),
        ("[0.5,1, 2]", [0.5, 1, 2]),
        ("[!!float 3e-4, !!float 1e6, !!int 2, !!str no]", [3e-4, 1_000_000, 2, "no"]),
    ],
)
def test_what_is_clear_is_read(line, value):
    assert parse_yaml(line, "file") == value


@pytest.mark.parametrize("value", ["a" + " " * 200_000 + "b", "1" * 200_000 + "x"], ids=len)
def test_a_line_of_200_000_characters_is_read(value):
    # Work that grew with the square of the length would take minutes here.
    assert parse_yaml(f"text: {value}", "file") == {"text": value}


def test_a_number_may_have_more_digits_than_int_reads():
    assert as_number("0" * 5000 + "1_2") == 12
