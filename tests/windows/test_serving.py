"""The proxy, its store and the commands around them."""

import json
import os
import socket
import subprocess
from urllib.parse import quote

from dsh_budget.launch.presence import probe
from tests.harness import assert_only_grows, deny, eventually, pointer_file
from tests.talk import Talk, output, source
from tests.windows.conftest import PYTHON, WindowsProxy, cli, on_linux, on_windows

LEAN = {"extends": "lean"}


def logged(count):
    def rows():
        found = [json.loads(line) for line in cli("log", "--all", "--json").stdout.splitlines()]
        return len(found) >= count and found

    return eventually(rows)


def test_gates_hold_across_a_kill_and_prune_spares_what_is_in_use(serve, standin, home):
    proxy = serve(LEAN)
    talk = Talk(cwd="C:\\\\项目")
    long = output(3000, "模块")
    assert proxy.send(talk).content == standin.seen[0].response
    proxy.send(talk.bash(long))
    proxy.send(talk.read("C:\\项目\\a.py", source(90)))
    proxy.send(talk.read("C:\\项目\\a.py", source(90)))
    excerpt, first_read, repeat = standin.steps[-1].results
    file = on_linux(pointer_file(excerpt))
    assert file.parent == home / "offload"
    assert file.read_bytes() == long.encode()
    assert len(repeat) < len(first_read) / 4
    assert "workflow" not in standin.steps[-1].tools
    logged(4)

    proxy.stop(kill=True)
    file.unlink()
    assert serve(LEAN).send(talk.answer().user("继续")).status == 200
    assert_only_grows(standin.steps)
    assert [row["usage"] is not None for row in logged(5)] == [True] * 5

    unused = file.with_name("ctx-0123456789abcdef.txt")
    unused.write_bytes(b"old")
    for each in (file, unused):
        os.utime(each, (1e9, 1e9))
    assert "1 offloaded file" in cli("prune").stdout
    assert list(file.parent.iterdir()) == [file]


def test_two_proxies_share_a_limit(serve, standin):
    rules = deny(perSession="20k")
    first = serve(rules)
    second = serve(rules)
    talk = Talk().bash(output(1000))
    assert first.send(talk).status == 200
    logged(1)
    denied = second.send(talk.answer().user("More."))
    assert "perSession" in denied.content.decode()
    assert len(standin.seen) == 1
    assert second.send(Talk()).status == 200
    assert len(logged(3)) == 3


def test_connect_and_disconnect_give_back_the_same_bytes(home):
    patch = home.with_name("dsh") / "cordis.patch.yml"
    patch.parent.mkdir(parents=True)
    before = "\ufeff# 我的配置\r\n- id: other\r\n".encode()
    patch.write_bytes(before)
    assert "dsh-budget service install" in cli("connect").stdout
    assert b"http://127.0.0.1:8787" in patch.read_bytes()
    assert b"file:///Z:/" in patch.read_bytes()
    cli("disconnect")
    assert patch.read_bytes() == before
    cli("prune")
    assert not (home / "offload").exists()


def test_the_service_that_would_be_installed_serves_until_its_record_is_deleted(standin, tmp_path, home):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    shown = cli("service", "install", "--dry-run", "--port", port, "--upstream", standin.url).stdout
    assert "pythonw.exe -P -m dsh_budget.launch.service.keeper" in shown
    assert "No service" in cli("service", "status", status=1).stdout
    record = tmp_path / "service.json"
    record.write_text(shown[shown.index("{") : shown.rindex("}") + 1], "utf-8")
    command = [PYTHON[0], PYTHON[1].replace("python.exe", "pythonw.exe"), "-m", "dsh_budget.launch.service.keeper"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, on_windows(record)], env=os.environ | {"DSH_BUDGET_HOME": ""}, **pipes) as keeper:
        try:
            assert eventually(lambda: probe(f"http://127.0.0.1:{port}")).home == on_windows(home)
        finally:
            record.unlink()
            _, errors = keeper.communicate(timeout=60)
    assert keeper.returncode == 0, errors
    assert not probe(f"http://127.0.0.1:{port}")


def test_the_page_runs_without_a_proxy_and_reads_text_from_logs():
    page = WindowsProxy("demo")
    try:
        token = f"token={page.wait_until_ready().token}"
        assert page.request("GET", "/context/app.js").headers["content-type"].startswith("text/javascript")
        [found] = page.api(f"listing?words={quote('库存')}&{token}").json()["sessions"]
        first = page.api(f"session?id={found['session']}").json()["chart"]["ids"][0]
        assert f"{found['title']}." in [each["sent"] for each in page.api(f"text?id={first}&{token}").json()["blocks"]]
        assert page.api("spend?since=all").json()["total"]["cost"] > found["spent"]["cost"] > 0
        assert "尚无法判断" in page.api("trials?lang=zh").json()[0]["arms"][1]["verdict"]
    finally:
        page.stop(kill=True)
