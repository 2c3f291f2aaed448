import socket
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from lextally import InputError
from lextally.runtime import cluster, threads
from lextally.runtime.cluster import open_workers
from lextally.runtime.memory import check_fits, memory_budget

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, processes=False, protocol="tcp", **LOOPBACK) as workers,
        Client(workers, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(params=["memory", "spilled", "cluster"])
def workers(request):
    scheduler = request.getfixturevalue("client").scheduler.address if request.param == "cluster" else None
    with open_workers(scheduler, 1000 if request.param == "spilled" else 10**9) as opened:
        yield opened
        assert opened.remote or (opened.spilled > 0) <= (request.param == "spilled")


def test_map_keeps_the_order(workers):
    assert list(workers.map(pow, range(30), 2)) == [n**2 for n in range(30)]


def test_held_pieces_can_be_regrouped(workers):
    held = workers.hold(lambda n, size: (-n, [np.full(size, n), np.full(size, 10 * n)]), range(4), 1000)
    assert [summary for summary, _ in held] == [0, -1, -2, -3]
    groups = [list(group) for group in zip(*(pieces for _, pieces in held), strict=True)]
    assert list(workers.map(lambda group: int(np.sum(group)), groups)) == [6000, 60_000]


def test_an_error_in_a_task_reaches_the_caller(workers):
    with pytest.raises(InputError, match="Give it a unit"):
        list(workers.map(memory_budget, ["4GB", "4"]))


def test_items_are_read_only_a_little_ahead():
    items = iter(range(1000))
    with open_workers(None, 10**9) as workers:
        next(workers.map(abs, items))
        assert next(items) <= workers.threads + 2


def test_room_comes_back_when_pieces_are_dropped():
    with open_workers(None, 40_000) as workers:
        for _ in range(3):
            workers.hold(lambda n: (None, [np.zeros(n)]), [1000])
        assert workers.spilled == 0
        workers.hold(lambda n: (None, [np.zeros(n)]), [1000, 1000])
        assert 8000 < workers.spilled < 9000


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.3)
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"), open_workers(address, 10**9):
            pass


def test_an_adaptive_cluster_with_no_workers_is_given_work_and_scales(caplog):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOOPBACK) as empty:
        empty.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        with open_workers(empty.scheduler_address, 10**9) as workers:
            assert list(workers.map(pow, range(5), 2)) == [0, 1, 4, 9, 16]
    assert "Waiting for a worker" in caplog.text


def test_an_adaptive_cluster_sees_enough_queued_work_to_grow():
    from distributed import LocalCluster, get_worker

    def work(item):
        time.sleep(0.2)
        return get_worker().name

    with LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as small:
        small.adapt(minimum=1, maximum=4, interval="100ms", target_duration="2s", wait_count=100)
        with open_workers(small.scheduler_address, 10**9) as workers:
            assert len(set(workers.map(work, range(30)))) > 1


def test_a_file_that_workers_cannot_see_is_refused(client, monkeypatch, tmp_path):
    (path := tmp_path / "corpus.txt").write_text("text")
    with open_workers(client, 10**9) as workers:
        workers.check_files([path])
        with pytest.raises(InputError, match="standard input"):
            workers.check_files(["-"])
        monkeypatch.setattr(
            cluster, "_file_size", lambda _: 4 if threading.current_thread() is threading.main_thread() else None
        )
        with pytest.raises(InputError, match=r"cannot see .*corpus\.txt"):
            workers.check_files([path])


def test_the_budget_is_what_was_asked_or_what_is_free():
    assert memory_budget("2GB") == 2 * 10**9
    assert memory_budget(None) > 10**7
    with pytest.raises(InputError, match=r"Sorting needs about 3\.0 GB.*2\.0 GB\. Raise memory, or sample\."):
        check_fits(3e9, 2 * 10**9, "Sorting", "sample")


def test_a_containers_limits_bound_the_budget_and_the_threads(monkeypatch):
    monkeypatch.setattr("proclimits.get_memory_budget", lambda: SimpleNamespace(available=4 * 10**6))
    monkeypatch.setattr("proclimits.get_cpu_limit", lambda: 0.5)
    assert memory_budget(None) == 3 * 10**6
    assert threads._cores() == 1
