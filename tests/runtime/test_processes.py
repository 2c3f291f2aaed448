import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from lextally.runtime.threads import map_threads, stop_if_abandoned, use_threads


def test_a_forked_child_gives_the_result_or_names_spawn():
    program = Path(__file__).with_name("forked.py")
    done = subprocess.run([sys.executable, program, "30"], capture_output=True, text=True, check=True)
    endings = dict(line.split(": ") for line in done.stdout.splitlines())
    assert set(endings.values()) == {"same", "refused"}, endings
    assert endings["predict"] == endings["suggest"] == "same"


def test_ctrl_c_waits_for_no_task_and_ends_nested_ones():
    started, finished = threading.Barrier(2), threading.Semaphore(0)

    def endless(number):
        try:
            if started.wait() == 0:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            for _ in range(6000):
                stop_if_abandoned()
                time.sleep(0.01)
        finally:
            finished.release()

    with use_threads(2), pytest.raises(KeyboardInterrupt):
        map_threads(lambda number: map_threads(endless, [number]), range(2))
    assert finished.acquire(timeout=20)
    assert finished.acquire(timeout=20)


@pytest.mark.parametrize("wait", ["map_threads(endless, range(2))", "os.read(os.pipe()[0], 1)"])
def test_ctrl_c_ends_a_wait_once_polars_is_loaded(wait):
    program = f"""
import os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
import lextally.io.reading
from lextally.runtime.threads import map_threads, use_threads

def endless(number):
    threading.Event().wait()

def interrupt():
    while True:
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)

try:
    threading.Thread(target=interrupt).start()
    with use_threads(2):
        {wait}
except KeyboardInterrupt:
    os._exit(130)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60, check=False).returncode == 130


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(stop, tmp_path):
    model = Path(__file__).parents[1] / "released" / "format-1" / "classifier.lxt"
    command = [sys.executable, "-m", "lextally", "predict", model, "-", "-o", tmp_path / "out.csv", "--memory", "1MB"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL), bufsize=0
    ) as process:
        process.stdin.write(b"text,channel\n")
        while not any(tmp_path.iterdir()):
            process.stdin.write(b"Where is my parcel?,email\n" * 1000)
        process.send_signal(stop)
        process.stdin.close()  # As in a pipeline, where the signal ends the writer too.
        assert process.wait(60) == 128 + stop
    assert list(tmp_path.iterdir()) == []
