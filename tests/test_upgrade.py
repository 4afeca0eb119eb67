"""State written by the first release opens whole, and its sessions go on."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from filelock import FileLock

from tests.harness import ROOT, cli, records
from tests.talk import Talk, output


@pytest.fixture
def released(home):
    """Lays the state in the test's home, and gives what that release forwarded and reported."""
    home.mkdir()
    with tarfile.open(ROOT / "tests/released/state.tar.xz") as archive:
        for entry in archive:
            (home / entry.name).write_bytes(archive.extractfile(entry).read())
    with closing(sqlite3.connect(home / "decisions.db")) as connection, connection:
        moved = "CAST(replace(CAST(decision AS TEXT), '/state/', ?) AS BLOB)"
        connection.execute(f"UPDATE decisions SET decision = {moved}", (f"{home}/",))
    expected = (home / "expected.json").read_text("utf-8")
    (home / "expected.json").unlink()
    return json.loads(expected)


def holds(new, old):
    """Whether all of the old record is in the new one."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_rows_totals_and_limits_open_whole(released):
    *rows, cut_off = records("log", "--all")
    for row in released["reports"]["log --all"]:
        for note in row["blocks"]:
            del note["key"]
            if note["tool"] == "bash":
                del note["path"]
    assert holds(rows, released["reports"]["log --all"])
    assert (cut_off["session"], cut_off["status"]) == ("open", "aborted")
    assert holds(records("sessions")[1:], released["reports"]["sessions"])
    assert "¥10" in cli("limit").stdout
    assert "omitted" in cli("show", "flash", "1.2", "--text").stdout


def test_command_text_leaves_the_ledger_file_itself(released, home):
    def leaked():
        return [file.name for file in home.glob("ledger.db*") if b"hunter2" in file.read_bytes()]

    assert leaked()
    assert "hunter2" not in cli("log", "--all", "--json").stdout
    assert leaked() == []


def test_sessions_go_on_with_the_same_prefix_and_their_spending(released, serve, standin, home):
    proxy = serve()
    for each in released["talks"]:
        talk = Talk()
        vars(talk).update(each["talk"])
        assert proxy.send(talk.bash(output(900, "new"))).status == 200
        assert standin.seen[-1].prompt.startswith(each["prompt"].replace("/state/", f"{home}/"))
        assert "dsh-budget" in standin.seen[-1].results[-1]
    cli("limit", "perTurn=20k")
    assert proxy.send(talk.bash("ok")).status == 400
    assert len(records("sessions")) == len(released["reports"]["sessions"]) + 1


def test_nothing_is_migrated_under_a_running_proxy_of_the_first_release(released, home):
    with FileLock(home / "proxy-1.lock"):
        assert "in use by a dsh-budget 0.1.0 proxy" in cli("log", status=1).stderr
    assert records("log")


def test_a_monthly_limit_counts_what_the_first_release_spent(released, home):
    rows = [row for row in released["reports"]["log --all"] if row["cost"]]
    records("sessions")
    with closing(sqlite3.connect(home / "ledger.db")) as connection:
        ((spent,),) = connection.execute(
            "SELECT total(amount) FROM tallies WHERE name LIKE ?", (f"{rows[0]['currency']} month %",)
        )
    assert spent >= sum(row["cost"] for row in rows if row["currency"] == rows[0]["currency"]) * 0.999 > 0
