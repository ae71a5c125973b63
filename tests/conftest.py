import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import settings
from threadpoolctl import threadpool_limits

import secondlight
from secondlight.cli import main
from secondlight.core.files import BUNDLED
from secondlight.gaia.files import Piece, read_piece

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECONDLIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        # The tests' matrices are small, and idle BLAS threads would hold the core that pages use.
        patch.setenv("OMP_NUM_THREADS", "1")
        with threadpool_limits(1):
            yield


@pytest.fixture(scope="session", autouse=True)
def pages(request, private_cache, tmp_path_factory):
    """The manual's pages take minutes, so they run beside the other tests from the start."""

    def run(page):
        words = [sys.executable, Path(__file__).with_name("run_page.py"), page]
        return subprocess.run(words, cwd=folders[page], capture_output=True, text=True), folders[
            page
        ]

    given = (getattr(item, "callspec", None) for item in request.session.items)
    wanted = [spec.params["page"] for spec in given if spec and "page" in spec.params]
    folders = {page: tmp_path_factory.mktemp("page") for page in wanted}
    pool = ThreadPoolExecutor(1)
    yield {page: pool.submit(run, page) for page in wanted}
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run the command in `tmp_path`, and return its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["secondlight", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def binary_file():
    """2MASS J0518−2828, an L6 with a T4."""
    return BUNDLED / "demo" / "2MASS_J0518-2828.fits.gz"


@pytest.fixture(scope="session")
def single_file():
    return BUNDLED / "demo" / "L5_standard.fits.gz"


@pytest.fixture(scope="session")
def mock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mock")
    secondlight.simulate(folder, sources=1500, pair_rate=0.1, labelled=0.6)
    return folder


@pytest.fixture(scope="session")
def truth(mock):
    return Table.read(mock / "truth.csv").filled(np.nan)


@pytest.fixture(scope="session")
def xp(mock):
    return next(read_piece(Piece(mock / "xp.parquet")))
