"""Writes state.tar.xz with the release at 37b2567. Its state folder is /state, which the tests replace.

python -m tests.released.make PATH_OF_THAT_RELEASES_DSH_BUDGET
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from pathlib import Path

from tests.harness import Proxy, write_rules
from tests.standin import Say, StandIn
from tests.talk import Talk, output, source

HOME = Path("/state")
UNKNOWN = 'Error: unknown tool "load_tools"'
INSTRUCTIONS = "<system-reminder>\nInstructions from: AGENTS.md\n\n" + "Run the tests. " * 60
NOISY = "\x1b[1mBuilding\x1b[0m\n" + "retrying the connection\n" * 40 + "end"


def grow(talk):
    yield talk.user(INSTRUCTIONS)
    yield talk.bash(output(400), 'head -c 300 <(curl x.test -H "Authorization: Bearer hunter2")')
    yield talk.read("/a.py", source(60))
    yield talk.read("/a.py", source(60))
    yield talk.call("load_tools", {"names": ["docs"]}, UNKNOWN, True)
    yield talk.bash(NOISY, "npm install")
    yield talk.answer().user("More.").user(INSTRUCTIONS)
    yield talk.read("/a.py", [*source(60), "added"])
    yield talk.read("/long.py", source(300, "long"))


def main(program):
    folder, standin, talks = Path(tempfile.mkdtemp()), StandIn(), []
    os.environ["DSH_BUDGET_HOME"] = str(HOME)
    rules = {"extends": "max", "currency": "CNY", "readMany": {"enabled": True}, "age": {"keepSteps": 2}}
    rules_file = write_rules(folder / "mine.yml", rules)
    proxy = Proxy(folder, "--upstream", standin.url, "--rules", rules_file, command=[program, "serve", "--port", "0"])
    subprocess.run([program, "limit", "perDayCost=10", "perTurn=400k", "mode=deny"], check=True)
    child = Talk(session="child").user('Your parent agent id is "flash".')
    for talk, prefix in (
        (Talk(session="flash"), "/lean"),
        (Talk("chat", "pro", "deepseek-v4-pro"), "/lean"),
        (Talk(session="", ask="No id."), "/lean"),
        (child, ""),
        (Talk(session="aged"), ""),
    ):
        for grown in grow(talk):
            proxy.send(grown, prefix)
        if talk.session == "aged":
            for step in range(8):
                proxy.send(talk.bash(output(80, f"old{step}")))
            talk.system += " Changed."  # the cache is lost, so old results move out
            proxy.send(talk.bash("ok"))
        talks.append({"talk": vars(talk), "prompt": standin.seen[-1].prompt})
    standin.script.append(Say(pause=threading.Event()))
    response = proxy.start(Talk(session="open").bash("ok", "cat hunter2.txt")).getresponse()
    time.sleep(1)
    reports = {
        name: [json.loads(line) for line in subprocess.check_output([program, *name.split(), "--json"]).splitlines()]
        for name in ("log --all", "sessions")
    }
    proxy.stop(kill=True)
    response.close()
    (HOME / "expected.json").write_text(json.dumps({"talks": talks, "reports": reports}), "utf-8")
    with tarfile.open(Path(__file__).with_name("state.tar.xz"), "w:xz") as archive:
        for file in sorted([*HOME.glob("*.db"), *HOME.glob("*.db-wal"), HOME / "expected.json"]):
            entry = tarfile.TarInfo(file.name)
            entry.size = file.stat().st_size
            archive.addfile(entry, io.BytesIO(file.read_bytes()))
    shutil.rmtree(HOME)


if __name__ == "__main__":
    main(sys.argv[1])
