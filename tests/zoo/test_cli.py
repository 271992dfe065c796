import io
import re
import sys

import pytest

from curriculum_gym.zoo import cli
from curriculum_gym.zoo.commands.options import print_values, say
from curriculum_gym.zoo.config.preset_files import shipped_presets


def test_output_survives_a_code_page_that_lacks_its_letters(monkeypatch, tmp_path):
    (tmp_path / "my.yaml").write_text("extends: gate-target\ndescription: λ", encoding="utf-8")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    names = [command.name or command.callback.__name__ for command in cli.app.registered_commands]
    for arguments in [*([name, "--help"] for name in names), ["list", str(tmp_path / "my.yaml")]]:
        console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
        monkeypatch.setattr(sys, "stdout", console)
        with pytest.raises(SystemExit) as end:
            cli.main(arguments)
        assert end.value.code == 0
        assert (b"Usage" if "--help" in arguments else b"description:") in console.buffer.getvalue()


def test_pairs_after_a_flag_need_no_flag_of_their_own():
    given = "eval run --task a=1 b=2 --json c=3"
    spread = "eval run --task a=1 --task b=2 --json c=3"
    assert cli._one_value_a_flag(given.split()) == spread.split()


@pytest.mark.parametrize("command", [[], ["train"], ["compare"], ["eval"], ["play"]])
def test_help_shows_no_value_beside_a_flag(command, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.main([*command, "--help"])
    text = capsys.readouterr().out
    assert "--help" in text
    assert "bool" not in text.lower()


def test_control_codes_in_a_preset_reach_the_terminal_as_text(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with pytest.raises(SystemExit, match=r"^2$"):
        cli.main(["list", str(tmp_path / "a\x1b]0;title\x07.yaml")])
    print_values({"name": "a\x1b]0;title\x07"})
    say("a\x1b]0;title\x07")
    assert "".join(capsys.readouterr()).count(r"a\x1b]0;title\x07") == 3


def test_the_list_has_every_preset_once_and_the_starters_first(capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.main(["list"])
    names = re.findall(r"^  (\S+)", capsys.readouterr().out, re.MULTILINE)
    assert sorted(names) == sorted(shipped_presets())
    assert names[0] == "car-pathfinder"
