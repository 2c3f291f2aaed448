import polars as pl
import pytest

import lextally as lt
from lextally.runtime import cluster

COUNTED = (
    "rows", "empty_texts", "label_counts", "files", "columns", "missing_together", "vocabulary", "ngrams",
    "collocations", "classes", "lengths",
)  # fmt: skip


@pytest.fixture(scope="module", params=["a.csv", "a.txt"])
def source(request, corpus, tmp_path_factory):
    lines, path = corpus(5000), tmp_path_factory.mktemp("scale") / request.param
    if path.suffix == ".txt":
        path.write_text("\n".join(lines) + "\n")
    else:
        pl.DataFrame({"text": lines, "label": [f"c{len(line) % 3}" for line in lines]}).write_csv(path)
    return path


@pytest.fixture(scope="module")
def whole(source):
    return lt.Profile(source)


@pytest.fixture(scope="module")
def client():
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with Client(n_workers=2, threads_per_worker=1, set_as_default=False, **local) as started:
        yield started


def counted(profile):
    return {name: getattr(profile, name) for name in COUNTED}


def test_spilled_counts_are_the_same_and_the_sample_is_announced(source, whole, monkeypatch):
    spills, write = [], cluster._Spill.write
    monkeypatch.setattr(cluster._Spill, "write", lambda self, buffers: spills.append(1) or write(self, buffers))
    small = lt.Profile(source, memory="2MB")
    assert spills
    assert counted(small) == counted(whole)
    assert whole.sampled == []
    assert f"a sample of {small.checked_rows:,}" in small.sampled[0]
    assert small.sampled[0] in lt.Report(small).html
    assert small.exact_duplicates
    assert all(group in whole.exact_duplicates for group in small.exact_duplicates)


def test_a_clean_copy_is_never_made_from_a_sample(source, tmp_path):
    with pytest.raises(lt.InputError, match="Raise memory"):
        lt.Profile(source, memory="2MB").write_clean(tmp_path / "clean.csv")
    assert not list(tmp_path.iterdir())


def test_a_vocabulary_that_cannot_fit_is_refused():
    with pytest.raises(lt.InputError, match=r"sample=0\.1"):
        lt.Profile([f"word{number}" for number in range(50_000)], memory="1MB")


def test_threads_do_not_change_the_result(source, whole):
    assert lt.Profile(source, threads=1).to_dict() == lt.Profile(source, threads=3).to_dict() == whole.to_dict()


def test_a_cluster_gives_the_same_result(source, whole, client):
    remote = lt.Profile(source, memory="2MB", scheduler=client.scheduler.address)
    assert counted(remote) == counted(whole)
    assert remote.to_dict() == lt.Profile(source, memory="2MB").to_dict()


def test_a_cluster_draws_the_same_sample(source, client):
    options = {"sample": 0.5, "memory": "4MB"}
    assert lt.Profile(source, scheduler=client, **options).to_dict() == lt.Profile(source, **options).to_dict()


def test_counts_survive_a_killed_worker(source, whole, client, monkeypatch):
    import psutil

    from lextally.explore.scanning import scan

    count_ngrams = scan.count_ngrams

    def after_a_kill(*arguments):
        psutil.Process(client.cluster.workers[0].pid).kill()  # It holds about half of the chunks.
        return count_ngrams(*arguments)

    monkeypatch.setattr(scan, "count_ngrams", after_a_kill)
    assert counted(lt.Profile(source, memory="2MB", scheduler=client)) == counted(whole)
