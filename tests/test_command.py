import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support import assert_same, points, posix_only

import fastdist
from fastdist._cli import files, outputs
from fastdist._cli.main import main

X, Y, W = points(90, 4), points(7, 4), np.arange(4.0) + 1
COMMAND = [sys.executable, "-m", "fastdist"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(outputs, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    for name, array in {"X": X, "Y": Y, "W": W, "D": np.array([42])}.items():
        np.save(name, array)
    return tmp_path


def assert_untouched(folder):
    assert np.load("D.npy").tolist() == [42]
    assert not list(folder.glob("*.partial"))


def test_the_demonstration():
    lines = subprocess.run(COMMAND, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split(":")[0] for line in lines[1:]] == ["time", "verified", "speed-up"]
    assert "ok:" in lines[2]


def test_show_config(capsys):
    assert main(["--show-config"]) == 0
    names = {line.split(":")[0] for line in capsys.readouterr().out.splitlines()}
    assert names >= {"fastdist", "numba", "instruction set", "threads", "cache folder", "GPU"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("X.npy", lambda: fastdist.cdist(X)),
        ("X.npy -p inf Y.npy -j 1", lambda: fastdist.cdist(X, Y, p=np.inf)),
        ("X.npy --condensed --scale mad", lambda: fastdist.pdist(X, scale="mad")),
        ("X.npy Y.npy -m seuclidean", lambda: fastdist.cdist(X, Y, "seuclidean")),
        ("X.npy --dtype float32", lambda: fastdist.cdist(X, dtype="f4")),
        (
            "X.npy -w W.npy --scale W.npy --nan-policy omit",
            lambda: fastdist.cdist(X, w=W, scale=W, nan_policy="omit"),
        ),
    ],
)
def test_matrices(arguments, expected, capsys):
    assert main([*arguments.split(), "-o", "D.npy", "--verify"]) == 0
    assert_same(np.load("D.npy"), expected())
    assert "verified ok" in capsys.readouterr().out


@pytest.mark.parametrize("other", [None, Y])
def test_neighbours(other):
    assert main(["X.npy", *["Y.npy"] * (other is Y), "-k", "3", "-o", "D.npy", "--verify"]) == 0
    for name, expected in fastdist.knn(X, other, k=3)._asdict().items():
        assert_same(np.load("D.npy")[name], expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("text.csv", "not a .npy file: convert it"),
        ("short.npy", "truncated"),
        ("header.npy", "truncated"),
        ("objects.npy", "pickled"),
        ("absent.npy", "absent.npy"),
        ("W.npy", "W.npy must be a 2-dimensional"),
        ("X.npy -p 0", "greater than 0"),
        ("X.npy -k 90", "candidates, 89"),
        ("X.npy -o X.npy", "also an input"),
        ("X.npy -o folder.npy", "not a regular file"),
        ("X.npy -o absent/D.npy", "there is no folder"),
        ("X.npy -o D.csv", "must end in .npy"),
        ("X.npy Y.npy --scale std", "--scale S.npy"),
        ("long.npy", "not enough space"),
    ],
)
def test_a_mistake_gets_one_line(folder, capsys, arguments, message):
    (folder / "text.csv").write_text("1,2\n3,4\n")
    (folder / "short.npy").write_bytes((folder / "X.npy").read_bytes()[:-8])
    (folder / "header.npy").write_bytes((folder / "X.npy").read_bytes()[:20])
    (folder / "folder.npy").mkdir()
    np.save("objects.npy", X.astype(object))
    np.save("long.npy", np.zeros((5_000_000, 1), "u1"))
    assert main(["-o", "D.npy", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert_untouched(folder)


def test_a_result_that_fails_verification_is_not_kept(folder, monkeypatch):
    monkeypatch.setattr(outputs, "iterate_blocks", lambda *_: [(None, np.ones((90, 90)))])
    assert main(["X.npy", "-o", "D.npy", "--verify"]) == 1
    assert_untouched(folder)


def test_a_disk_that_fills_up(folder, monkeypatch, capsys):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(files.os, "fsync", full)
    assert main(["X.npy", "-o", "D.npy"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert_untouched(folder)


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_earlier_file_survives_a_signal(folder, name):
    np.save("slow.npy", points(6000, 2000))
    arguments = [*COMMAND, "slow.npy", "-p", "1.7", "-o", "D.npy"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while not list(folder.glob("*.partial")) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        message = process.stderr.read()
    assert np.load("D.npy").tolist() == [42]
    if name != "SIGKILL":
        assert (process.returncode, message) == (130, "fastdist: interrupted\n")
        assert_untouched(folder)
