"""The Beam steps on a `dask.distributed` cluster, whose worker is another process."""

import multiprocessing
import os
import socket

import pandas as pd
import pytest

from components.bulk_inferrer import bulk_inferrer
from components.data.evaluation.files import INFERENCE_FILE
from components.data.mind.source import BEHAVIORS
from components.example_gen import example_gen
from components.statistics_gen.step import statistics_gen
from components.support.beam import check_flags, combine_shards, total_counts
from components.support.settings import BeamOptions
from components.transform import transform
from models.errors import InputError
from tests.components.samples import CLEAN, LOCAL, contents, edited, run_step, write_zip

pytestmark = pytest.mark.usefixtures("shards_of_two")

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def dask():
    # One process, since each takes seconds to import TensorFlow. Its threads make tasks overlap.
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        flags = [f"--dask_client_address={cluster.scheduler_address}"]
        check_flags(options := BeamOptions(runner="DaskRunner", flags=flags))
        yield options


@pytest.fixture
def on_both(dask, tmp_path):
    def run(component, **inputs):
        return [contents(run_step(component, tmp_path, beam, **inputs)) for beam in (dask, LOCAL)]

    return run


def test_the_work_leaves_this_process(dask, tmp_path):
    def where(_):
        return pd.DataFrame({"process": [os.getpid()], "count": [1]})

    table = combine_shards(where, total_counts, range(5), beam=dask, out=tmp_path, description="")
    assert table["count"].tolist() == [5]
    assert table["process"][0] != os.getpid()


def test_the_data_steps_write_the_same_bytes(on_both, clean, tmp_path):
    # Twenty shards, which Transform mixes in two groups.
    source = write_zip(tmp_path / "logs.zip", CLEAN | {BEHAVIORS: CLEAN[BEHAVIORS] * 8})
    train = run_step(example_gen, tmp_path, source=source)
    for there, here in (
        on_both(example_gen, source=source),
        on_both(statistics_gen, splits={"train": train, "dev": clean.folder}),
        on_both(transform, train=train, validation_share=0.3),
    ):
        assert here and there == here


def test_bulk_prediction_writes_the_same_bytes(on_both, clean, export_of, tmp_path):
    (tmp_path / "model").symlink_to(export_of("sfi"))
    there, here = on_both(bulk_inferrer, export=tmp_path, split=clean.folder)
    del there[INFERENCE_FILE], here[INFERENCE_FILE]  # It holds the speed.
    assert "prediction.zip" in here and there == here


@pytest.mark.parametrize(("old", "line"), [("N5-1", 3), ("N3-", 1)], ids=["one", "every shard"])
def test_a_workers_refusal_reads_the_same(dask, tmp_path, old, line):
    source = write_zip(tmp_path / "logs.zip", edited(BEHAVIORS, old, "X" + old))
    with pytest.raises(InputError) as raised:
        run_step(example_gen, tmp_path, dask, source=source)
    assert str(raised.value).startswith(f"{source}/behaviors.tsv, line {line}: the candidate 'XN")


def test_a_scheduler_that_is_not_there_is_named():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        flags = [f"--dask_client_address={address}", "--dask_connection_timeout=1"]
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            check_flags(BeamOptions(runner="DaskRunner", flags=flags))


def test_without_an_address_a_cluster_is_started_and_closed(clean, tmp_path, monkeypatch):
    monkeypatch.setattr("distributed.deploy.local.CPU_COUNT", 2)
    before = set(multiprocessing.active_children())
    source = write_zip(tmp_path / "logs.zip")
    out = run_step(example_gen, tmp_path, BeamOptions(runner="DaskRunner"), source=source)
    assert contents(out) == contents(clean.folder)
    assert set(multiprocessing.active_children()) <= before
