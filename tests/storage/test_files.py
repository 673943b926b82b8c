import os
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oddmeter.storage import files
from oddmeter.storage.directory import KEEP_UNUSED, Directory
from tests.support.waiting import until

ARRAYS = {
    "scalar": np.array(7),
    "empty": np.empty((0, 3), np.float32),
    "with/slash": np.array([True, False]),
    "strided": np.arange(12, dtype=np.uint64).reshape(3, 4).T,
}


def test_arrays_come_back_as_they_were(tmp_path):
    files.write(tmp_path / "f", {"group": ARRAYS}, "settings")
    stored = files.read(tmp_path / "f", "settings")["group"]
    assert stored.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert_array_equal(stored[name], array, strict=True)
    assert files.read(tmp_path / "f", "other settings") is None


def test_no_cut_or_flipped_byte_gives_other_arrays(tmp_path):
    path = tmp_path / "f"
    files.write(path, {"group": ARRAYS}, "settings")
    good = path.read_bytes()
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
            path.write_bytes(bad)
            try:
                assert files.read(path, "settings") is None
            except (files.DamagedFileError, files.NewerFormatError):  # one bit makes a 2 a 3
                continue


WRITER = """
import itertools, pathlib, sys, numpy
from oddmeter.storage import files
for n in itertools.count():
    files.write(pathlib.Path(sys.argv[1]), {"group": {"n": numpy.full(500_000, n)}}, "settings")
"""


def test_a_file_is_whole_at_any_moment_and_after_kill_9(tmp_path):
    folder = Directory(tmp_path).folder("watch")
    path = folder.file("state")
    with subprocess.Popen([sys.executable, "-c", WRITER, path]) as writer:
        try:
            until(lambda: path.exists() and files.read(path, "settings")["group"]["n"][-1] > 20, every=0)
        finally:
            writer.kill()
    folder.tidy()
    assert files.read(path, "settings")
    assert list(folder.path.iterdir()) == [path]


def test_folders_are_swept_once_long_unused_unless_their_format_is_newer(tmp_path, monkeypatch):
    directory = Directory(tmp_path)
    for name in ("in_use", "recent", "old"):
        directory.folder(name).save("state", {"group": ARRAYS}, "settings")
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT", files.FORMAT + 1)
        directory.folder("newer").save("state", {"group": ARRAYS}, "settings")
    for name in ("in_use", "old", "newer"):
        os.utime(directory.folder(name).file("state"), (0, time.time() - KEEP_UNUSED - 1))
    directory.sweep({"in_use"})
    assert {path.name for path in (tmp_path / "watches").iterdir()} == {"in_use", "recent", "newer"}


def test_a_second_claim_of_a_directory_is_refused(tmp_path):
    first = Directory(tmp_path)
    first.claim()
    with pytest.raises(files.StorageError, match="another oddmeter"):
        Directory(tmp_path).folder("watch").save("state", {}, "settings")
