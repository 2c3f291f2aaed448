"""One model, however it is built; and nothing lost when building stops."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from lextally import InputError, NextWordModel
from lextally.counts import corpus as counting
from lextally.runtime import cluster


def test_threads_do_not_change_the_model(corpus, saved):
    assert saved(NextWordModel(threads=1).fit(corpus)) == saved(NextWordModel(threads=2).fit(corpus))


@pytest.mark.parametrize("method", ["mixture", "kneser-ney"])
def test_spilling_does_not_change_the_model(corpus, saved, monkeypatch, method):
    expected, writes, write = saved(NextWordModel(method=method).fit(corpus)), [], cluster._Spill.write
    monkeypatch.setattr(cluster._Spill, "write", lambda *arguments: writes.append(1) or write(*arguments))
    assert saved(NextWordModel(method=method, memory="1MB").fit(corpus)) == expected
    assert len(writes) > 20


def test_a_job_that_cannot_fit_says_so():
    with pytest.raises(InputError, match="Raise memory, or use part of the text"):
        NextWordModel(memory="1MB").fit(["the " * 100] * 200)


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as workers, Client(workers, set_as_default=False) as connected:
        yield connected


def test_a_cluster_gives_the_same_model(client, corpus, lines, saved, cli, tmp_path):
    assert saved(NextWordModel(scheduler=client, memory="12MB").fit(lines)) == saved(NextWordModel().fit(lines))
    for name, options in {"here": [], "there": ["--scheduler", client.scheduler.address, "--memory", "3MB"]}.items():
        cli("train", "nextword", corpus, "--method", "kneser-ney", "--sample", 0.8, *options, "-o", tmp_path / name)
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


def test_a_cluster_counts_the_lines_of_a_code_over_all_its_workers(client, lines, saved, tmp_path):
    path = tmp_path / "codes.txt"
    path.write_text("\n".join(["my mp3", "hunter2", *lines[:1500], "an mp3", *lines[1500:], "the mp3", "hunter2"]))
    stored = saved(NextWordModel(method="kneser-ney", scheduler=client, memory="1MB").fit(path))
    assert (b"mp3" in stored, b"hunter2" in stored) == (True, False)


def test_a_worker_killed_midway_does_not_change_the_model(client, corpus, saved, monkeypatch, tmp_path):
    expected, flag = saved(NextWordModel(method="kneser-ney").fit(corpus)), tmp_path / "killed"

    def count_or_die(*arguments):
        try:
            flag.touch(exist_ok=False)
        except FileExistsError:
            from lextally.counts.corpus import _count_in_turn

            return _count_in_turn(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)  # This worker holds tokens and records that the other needs.

    monkeypatch.setattr(counting, "_count_in_turn", count_or_die)
    before = set(client.nthreads())
    assert saved(NextWordModel(method="kneser-ney", scheduler=client, memory="3MB").fit(corpus)) == expected
    assert len(before - set(client.nthreads())) == 1


def start(tmp_path, *arguments, **options):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "model.lxt").write_text("the old model")
    command = [sys.executable, "-m", "lextally", "train", "nextword", *arguments, "-o", tmp_path / "model.lxt"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment, **options)


def assert_intact(tmp_path):
    assert (tmp_path / "model.lxt").read_text() == "the old model"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model.lxt", "temporary"]


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda sign: sign.name)
def test_an_interrupt_leaves_the_old_model_and_no_files(corpus, tmp_path, sign):
    with start(
        tmp_path, "-", "--memory", "8MB", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdin.write(corpus.read_bytes() * 40)  # It returns once most has been read, and so spilled.
        process.send_signal(sign)
        _, errors = process.communicate()
    assert process.returncode in (128 + sign, -sign)
    assert b"Traceback" not in errors
    assert_intact(tmp_path)


@pytest.mark.parametrize(("memory", "message"), [("1MB", b"Point TMPDIR"), ("1GB", b"model.lxt: File too large")])
def test_a_full_disk_leaves_the_old_model_and_no_files(corpus, full, tmp_path, memory, message):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with start(tmp_path, corpus, "--memory", memory, preexec_fn=fill_disk) as process:
        _, errors = process.communicate()
    assert (process.returncode, message in errors, b"Traceback" in errors) == (2, True, False), errors
    assert_intact(tmp_path)
