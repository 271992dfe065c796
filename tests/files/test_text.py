import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import as_path, read_text, read_yaml
from curriculum_gym.files.tables import read_table


def saved(folder, text, encoding):
    (folder / "file").write_bytes(text.encode(encoding))
    return folder / "file"


@pytest.mark.parametrize(("words", "encoding"), [("Größe", "cp1252"), ("重力", "gbk")])
def test_a_code_page_is_refused_by_line_and_never_guessed(tmp_path, words, encoding):
    for read, text in ((read_yaml, f"g: 1\nname: {words}"), (read_table, f"g,name\n1,{words}")):
        with pytest.raises(CurriculumError, match=r"line 2: .*Save it as UTF-8"):
            read(saved(tmp_path, text, encoding))


@pytest.mark.parametrize(("words", "encoding"), [("Größe à", "cp1252"), ("重力", "gbk")])
def test_a_code_page_in_a_comment_does_no_harm(tmp_path, words, encoding):
    assert read_yaml(saved(tmp_path, f"# {words}\nsteps: 100\n", encoding)) == {"steps": 100}
    assert read_table(saved(tmp_path, f"# {words}\ng\n1\n", encoding)).columns == {"g": [1]}


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_unicode_is_read_with_any_line_end(tmp_path, encoding, end):
    assert read_text(saved(tmp_path, f"größe{end}1{end}", encoding)) == "größe\n1\n"


@given(st.text(st.characters(exclude_categories=["C"]) | st.sampled_from("α→β≥×\n ,")))
def test_utf_8_is_never_taken_for_anything_else(tmp_path_factory, text):
    assert read_text(saved(tmp_path_factory.getbasetemp(), text, "utf-8")) == text


def test_a_workbook_is_no_text(tmp_path):
    with pytest.raises(CurriculumError, match="not UTF-8 text"):
        read_text(saved(tmp_path, "PK\3\4\x14\0\0\0\x08\0\0\0!\0\xe9\xff", "latin-1"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("a\0b", "single quotes"), ("~nobody_here/a", "No such file"), ("a" * 300, "too long")],
    ids=["null", "user", "long"],
)
def test_an_odd_path_gets_a_message(name, message):
    with pytest.raises(CurriculumError, match=message):
        read_text(name)


def test_a_path_typed_on_windows_is_found(tmp_path):
    (tmp_path / "plans").mkdir()
    file = saved(tmp_path / "plans", "", "utf-8")
    assert as_path("plans\\file", beside=tmp_path) == file
