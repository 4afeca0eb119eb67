"""An offload folder whose real place is not the one that it is named by."""

import os

from dsh_budget.config.schema import Tail
from dsh_budget.store.sqlite import offload_folder
from dsh_budget.store.sqlite.store import SqliteStore
from tests.harness import assert_only_grows, pointer_file
from tests.talk import Talk, output


def test_new_pointers_name_the_real_folder_and_earlier_ones_stay_and_are_spared(bench, home, tmp_path, monkeypatch):
    real = tmp_path / "redirected"
    real.mkdir()
    home.mkdir()
    (home / "offload").symlink_to(real)
    proxy = bench()
    talk = Talk()
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(offload_folder, "as_others_see", lambda folder: folder)
        sent = [proxy.send(talk), proxy.send(talk.bash(output(3000, "a")))]
    proxy.restart()
    sent.append(proxy.send(talk.bash(output(3000, "b"))))
    assert_only_grows(sent)
    files = list(map(pointer_file, sent[-1].results))
    assert [file.parent for file in files] == [home / "offload", real]
    for file in files:
        os.utime(file, (1e9, 1e9))
    assert proxy.store.prune(30, Tail(), dry_run=False).files == 0


def test_on_windows_only_a_pointer_makes_the_folder(home, monkeypatch):
    store = SqliteStore(home)
    monkeypatch.setattr("sys.platform", "win32")
    store.files.prune(Tail(), 0, 0, dry_run=False)
    assert not home.exists()
    assert store.files.folder(Tail()) == str(home / "offload")
    assert (home / "offload").is_dir()
