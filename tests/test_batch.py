"""Arguments for .cmd and .bat files. tests/windows runs them through cmd.exe."""

import pytest

from dsh_budget.errors import UserError
from dsh_budget.launch import batch

HEAD = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\nSETLOCAL\nCALL :find_dp0\n"
FOR_NODE = HEAD + 'SET "_prog=node"\nendLocal & "%_prog%" --no-warnings "%dp0%\\lib\\bin.js" %*\n'


@pytest.fixture
def behind(tmp_path):
    (tmp_path / "node.exe").touch(0o755)

    def read(text):
        (shim := tmp_path / "dsh.cmd").write_text(text, "utf-8", newline="\r\n")
        return batch.behind_npm_shim(shim)

    return read


def test_a_shim_gives_its_script_or_its_program(behind, tmp_path):
    assert behind(FOR_NODE) == [str(tmp_path / "node.exe"), "--no-warnings", str(tmp_path / "lib" / "bin.js")]
    assert behind(HEAD + '"%dp0%\\lib\\dsh.exe"   %*\n') == [str(tmp_path / "lib" / "dsh.exe")]


@pytest.mark.parametrize(
    "text",
    [
        "@node bin.js %*",
        FOR_NODE.replace("_prog=node", "_prog=sh"),
        FOR_NODE.replace("endLocal", "@SET MODE=1\nendLocal"),
        HEAD + '"%dp0%\\other.cmd"   %*\n',
    ],
)
def test_a_script_that_does_more_is_not_skipped(behind, text):
    assert behind(text) is None


def test_words_that_cmd_would_split_are_quoted():
    assert batch.command_line(["C:\\a b\\x.cmd", "-v", "修复A&echo,B", ""]) == '"C:\\a b\\x.cmd" -v "修复A&echo,B" ""'


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        ("a\n", "line break"),
        ('a"&b', "double quote"),
        ("100%PATH%", "a %"),
        ("!x!", "a !"),
        ("a b\\", "backslash"),
        ("长" * 8001, "8,000"),
    ],
    ids=range(6),
)
def test_words_that_cmd_would_change_are_refused(word, reason):
    with pytest.raises(UserError, match=reason):
        batch.command_line(["x.cmd", word])
