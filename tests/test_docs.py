"""The manual's commands, rule examples, keys and links, against the program."""

import re
import shlex
import subprocess
import sys
import zipfile

import msgspec
import pytest
import typer
import yaml

from dsh_budget.cli import app
from dsh_budget.config.loading import load_pack, load_rules
from dsh_budget.store.row import Row
from tests.harness import ROOT, cli

PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")]
COMMANDS = typer.main.get_command(app).commands


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


def parse(line):
    name, *arguments = shlex.split(line.partition("dsh-budget ")[2], comments=True)
    return COMMANDS[name].make_context(name, arguments).command.name


def test_every_command_in_the_manual_parses():
    inline = [each for page in PAGES for each in re.findall(r"`(dsh-budget [a-z][^`]*)`", page.read_text("utf-8"))]
    lines = [line for block in blocks("sh") for line in block.splitlines() if "dsh-budget " in line]
    assert {parse(line) for line in [*lines, *inline]} == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example_that_parses(name):
    assert parse(re.search(r"Example: (.*)", COMMANDS[name].help)[1]) == name


def test_every_rules_example_loads(tmp_path):
    examples = [block for block in blocks("yaml") if isinstance(yaml.safe_load(block), dict)]
    for example in examples:
        (path := tmp_path / "example.yml").write_text(example, "utf-8")
        assert not load_rules(str(path)).warning
    assert len(examples) >= 4


def test_the_table_of_keys_is_complete_and_its_defaults_are_true():
    documented = dict(
        re.findall(
            r"^\| `([\w.]+)` \| (.*?) \|", (ROOT / "docs/rules.md").read_text("utf-8").partition("## Keys")[2], re.M
        )
    )
    actual = {}
    for key, value in msgspec.to_builtins(load_pack("observe").rules).items():
        actual |= (
            {f"{key}.{inner}": each for inner, each in value.items()}
            if isinstance(value, dict) and key not in ("models", "providers")
            else {key: value}
        )
    assert documented.keys() == actual.keys()
    assert all(
        yaml.safe_load(documented[key].strip("`")) == value
        for key, value in actual.items()
        if isinstance(value, int | float)
    )


def test_every_field_of_a_row_is_documented():
    text = (ROOT / "docs/ledger.md").read_text("utf-8")
    assert [name for name in Row.__struct_fields__ if f"`{name}`" not in text] == []


def test_links_lead_somewhere_and_the_readmes_match():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
    english, chinese = ((ROOT / name).read_text("utf-8") for name in ("README.md", "README.zh-CN.md"))
    for pattern in (r"^(?:uv run|dsh-budget) [^#\n]*?(?= +#)", r"docs/[\w.-]+", r"−[\d.]+%|[\d.]+ ms"):
        assert re.findall(pattern, english, re.M) == re.findall(pattern, chinese, re.M) != []


def test_version_and_completion(monkeypatch):
    assert re.fullmatch(r"dsh-budget \d+\.\d+\.\d+\n", cli("--version").stdout)
    for name, value in {
        "_DSH_BUDGET_COMPLETE": "complete_bash",
        "COMP_WORDS": "dsh-budget rep",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert cli().stdout.split() == ["replay"]


def test_the_core_and_the_light_commands_do_not_import_what_is_slow():
    script = "import sys, dsh_budget.cli, dsh_budget.engine.plan; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"mitmproxy", "tiktoken", "mcp"} & set(loaded)


def test_the_wheel_carries_the_rules_the_patch_and_the_page(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {name.removeprefix("dsh_budget/") for name in wheel.namelist()}
    assert {
        "shipped/rules/lean.yml",
        "shipped/cordis.patch.yml",
        "web/static/app.js",
        "web/static/vendor/preact.LICENSE",
        "web/static/vendor/htm.LICENSE",
    } <= names
