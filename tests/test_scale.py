"""Large runs: resuming, and a real Dask cluster of two worker processes on loopback."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster

import secondlight
from secondlight.core.job import Job
from secondlight.gaia.columns import xp_to_arrow
from secondlight.workflows import spectrum_files

FILES = 24


@pytest.fixture(scope="module")
def survey(tmp_path_factory, xp):
    folder = tmp_path_factory.mktemp("survey")
    for n in range(FILES):
        pq.write_table(xp_to_arrow(xp[n::FILES]), folder / f"{n:02}.parquet")
    return folder


@pytest.fixture(scope="module")
def expected(survey, tmp_path_factory):
    path = tmp_path_factory.mktemp("local") / "out.csv"
    secondlight.scan(survey, path)
    return path.read_text()


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


def wait_for_parts(output, count):
    deadline = time.monotonic() + 90
    while len(parts := list(output.parent.glob(f"{output.name}.parts/part-*"))) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return parts


def test_a_cluster_gives_the_local_result_though_a_worker_dies(survey, expected, cluster, tmp_path):
    output = tmp_path / "out.csv"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(secondlight.scan, survey, output, scheduler=cluster.scheduler_address)
        wait_for_parts(output, 2)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert not running.done()
        running.result()
    assert output.read_text() == expected
    assert list(tmp_path.iterdir()) == [output]


def test_a_killed_run_resumes(survey, expected, cluster, tmp_path):
    output = tmp_path / "out.csv"
    words = ["whitedwarf", "scan", survey, "-o", output, "--scheduler", cluster.scheduler_address]
    with subprocess.Popen([sys.executable, "-m", "secondlight", *words]) as process:
        wait_for_parts(output, 3)
        process.kill()
    assert not output.exists() and len(wait_for_parts(output, 3)) < FILES
    secondlight.scan(survey, output, scheduler=cluster.scheduler_address)
    assert output.read_text() == expected


def test_resuming_reuses_parts_only_for_the_same_inputs_and_settings(survey, tmp_path, monkeypatch):
    from secondlight.whitedwarf.scanner import Scanner

    files, output, scored = sorted(survey.iterdir())[:4], tmp_path / "out.csv", []
    original = Scanner.__call__
    monkeypatch.setattr(
        Scanner, "__call__", lambda self, piece: scored.append(piece.path) or original(self, piece)
    )
    monkeypatch.setattr(Job, "write_table", lambda *arguments: 1 / 0)

    def crash(**options):
        scored.clear()
        with pytest.raises(ZeroDivisionError):
            secondlight.scan(files, output, **options)
        return sorted(scored)

    assert crash() == files
    assert crash() == []
    os.utime(files[1])
    assert crash() == [files[1]]
    assert crash(min_snr=20) == files


def test_classify_is_the_same_in_one_batch_on_processes_and_on_a_cluster(
    binary_file, cluster, tmp_path, monkeypatch
):
    whole = secondlight.classify(binary_file.parent)
    monkeypatch.setattr(spectrum_files, "BATCH", 2)
    for options in ({}, {"scheduler": cluster.scheduler_address}):
        result = secondlight.classify(binary_file.parent, tmp_path / "out.parquet", **options)
        assert (
            result["file", "secondary_type"].as_array().tolist()
            == whole["file", "secondary_type"].as_array().tolist()
        )
        assert result["binary_score"].tolist() == pytest.approx(
            whole["binary_score"].tolist(), abs=1e-3
        )


def test_workers_in_another_folder_find_relative_paths(survey, binary_file, cluster, monkeypatch):
    for folder, search in ((survey, secondlight.scan), (binary_file.parent, secondlight.classify)):
        monkeypatch.chdir(folder)
        name = min(path.name for path in folder.iterdir())
        result = search(name, scheduler=cluster.scheduler_address)
        assert "ok" in result["status"] and set(result["file"]) == {name}
