import pytest

from curriculum_gym.core.parameters import declare
from curriculum_gym.core.waypoint_files import check_rows, read_tasks, read_waypoints
from curriculum_gym.errors import CurriculumError, CurriculumWarning


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "path.csv").write_text(text, encoding="utf-8")
        return tmp_path / "path.csv"

    return saved


@pytest.mark.parametrize(
    "text",
    [
        "# a,b\n1,5\n2,6\n4,7\n",
        "# made by hand\na,b\n# easy\n1,5\n#9,9\n2,6\n#TODO\n####\n4,7\n",
        ",a,b\n0,1,5\n1,2,6\n2,4,7\n",
        "Unnamed: 0,a,b\n0,1,5\n1,2,6\n2,4,7\n",
        "My path,,\n,,\na,,b\n1,,5\n2,,6\n4,,7\n",
        "Tick,a,b\n100,4,7\n0,1,5\n50,2,6\n",
        "a,b,tick\n1,5,0\n2,6,499\n4,7,999\n",
    ],
)
def test_odd_headers_comments_and_ticks_give_the_plain_path(saved, text):
    assert read_waypoints(saved(text)) == {"a": [1, 2, 4], "b": [5, 6, 7]}


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#NAME?", "#WERT!", "#NV", "#Н/Д", "#¡REF!"])
@pytest.mark.parametrize("line", [2, 3, 5])
@pytest.mark.parametrize("rest", ["", ",1"])
def test_an_error_cell_is_refused_wherever_it_stands(saved, cell, line, rest):
    rows = ["a,b" if rest else "a", *(f"{value}{rest}" for value in range(3))]
    rows.insert(line - 1, cell + rest)
    with pytest.raises(CurriculumError, match=f"line {line}: .*spreadsheet's error"):
        read_waypoints(saved("\n".join(rows)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5\n2,6\n4,7\n", "line 1: '1' is no name"),
        ("a,b\n1,oops\n2,6\n4,7\n", "line 2, b: 'oops' is not a number"),
        ("a,b\n(m),(kg)\n1,5\n2,6\n", r"line 2: '\(m\)' is no name"),
        ("a;b\n1;5\n2;6,000\n", "line 3, b: '6,000' has a comma, .* decimals or thousands"),
        ("name,a\nbase,1\n#2,5\nlast,6\n", "line 3: '#2' may be a value"),
        ("tick,a\nfirst,5\nlast,6\n", "line 2: tick 'first' is not a number"),
        ("a,b\n,5\n2,6\n4,7\n", "line 2, a: '' is not a number"),
        ("a,b\n1,5\n####,6\n4,7\n", "line 3: '####' may be a value"),
        ("a,,b\n1,3,5\n2,3,6\n", "line 1: column 2 holds numbers, but has no name"),
        (",b\n0.5,5\n0.7,6\n", "column 1 holds numbers"),
        (",a,b\n0,1,5\n1,2,6\nTotal,3,11\n", "line 4: this looks like totals"),
        ("name,a\neasy,#DIV/0!\nhard,2\n", "line 2, a: '#DIV/0!' is not a number"),
        ("name,a\neasy,\nhard,2\n", "line 2, a: '' is not a number"),
        ("tick,a\n0,5\n900,10\n1000,30\n", "line 3: tick 900 is out of step"),
        ("tick,a\n7,5\n7,10\n", "line 3: tick 7 is out of step"),
        ("a\n" + "1\n" * 200_000, "over the limit of 200,000 lines"),
    ],
    ids=lambda value: value[:30],
)
def test_what_would_change_the_path_is_refused_by_line(saved, text, message):
    with pytest.raises(CurriculumError, match=message):
        read_waypoints(saved(text))


PARAMETERS = [declare("g", (0, 99)), declare("terrain", {"choices": ["flat", "stairs", "8x8"]})]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("terrain\nstairs\nflat\n", [(1,), (0,)]),
        ("Terrain;G\nflat;0,5\n8x8;2\n", [(0, 0.5), (2, 2)]),
        ("terrain,g\n1,3\n0,4\n", [(1, 3), (0, 4)]),
    ],
)
def test_choices_are_read_by_name_or_index(saved, text, expected):
    tasks = check_rows(PARAMETERS, read_tasks(saved(text)))
    assert tasks == [dict(zip(["terrain", "g"], row, strict=False)) for row in expected]


@pytest.mark.parametrize(
    "text", ["name,g\neasy,2\nhard,11\n", "g,name\n2,step 1\n11\n", ",g\neasy,2\nhard,11\n"]
)
def test_a_column_of_labels_is_passed_over_and_named(saved, text):
    with pytest.warns(CurriculumWarning, match="'(name|column 1)' names no parameter"):
        assert check_rows(PARAMETERS, read_tasks(saved(text))) == [{"g": 2}, {"g": 11}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g,ground\n1,flat\n2,stairs\n", "Unknown parameter 'ground'"),
        ("g,terrain\n1,flat\n2,\n", "Task 2: Unknown choice of terrain: ''"),
        ("g,terrain\n,flat\n,stairs\n", "Task 1: g must be a finite number"),
        ("g\n2 m\n3 m\n", "Task 1: g must be a finite number, not '2 m'"),
        ("g,G\n1,2\n", "Unknown parameter 'G'"),
        ("name\neasy\nhard\n", "Unknown parameter 'name'"),
    ],
)
def test_no_column_that_was_meant_for_a_parameter_is_dropped(saved, text, message):
    with pytest.raises(CurriculumError, match=message):
        check_rows(PARAMETERS, read_tasks(saved(text)))


def test_tasks_are_taken_as_they_stand(saved):
    assert read_tasks(saved("tick;g\n3;0,5\n")) == [{"tick": 3, "g": 0.5}]
    with pytest.raises(CurriculumError, match="holds no tasks"):
        read_tasks(saved("g\n"))
