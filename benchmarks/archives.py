"""`fetch` at full size against the tests' stand-ins, and its queries against others' software.

Everything runs on loopback. `parser` needs Debian's adql-java. `real_server` needs its
gavodachs2-server with PostgreSQL running, and the rights to publish tables there.
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from astropy.table import Table
from common import row, run_sections

import secondlight
from secondlight.archive import catalogues
from secondlight.archive.spectra import XP_QUERY
from secondlight.archive.tap import Tap
from secondlight.gaia import cuts
from secondlight.gaia.files import Piece, read_piece
from secondlight.gaia.xp import DR3, DR4, Xp

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from archive_servers import ARRAYS, PASSWORD, USER, Server, Sky

os.environ["no_proxy"] = "127.0.0.1"
DACHS = "http://127.0.0.1:8080"


def _sky(scratch, count):
    """Simulated stars all over the sky. One in twelve has no spectrum, in runs of 100."""
    secondlight.simulate(scratch / "mock", sources=count)
    stars = Table.read(scratch / "mock/catalogue.csv")
    stars["source_id"] = ids = np.arange(1, count + 1) * (cuts.ID_LIMIT // (count + 1))
    xp = replace(Xp.join(list(read_piece(Piece(scratch / "mock/xp.parquet")))), source_id=ids)
    xp = xp[np.arange(count) // 100 % 12 != 1]
    return stars, xp, Sky(stars, xp)


def _fetch(words, stop_at=None):
    """The command's exit status. With `stop_at`, it is killed once that folder has two files."""
    words = [sys.executable, "-m", "secondlight", "whitedwarf", "fetch", *words]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while stop_at and process.poll() is None:
            if len(list(stop_at.glob("*.parquet"))) >= 2:
                process.kill()
            time.sleep(0.05)
    return process.returncode


def _is_whole(folder, xp):
    arrived = Xp.join(
        [b for file in folder.glob("xp/*") for b in read_piece(Piece(file), None, False)]
    )
    arrived = arrived[np.argsort(arrived.source_id)]
    return np.array_equal(arrived.source_id, xp.source_id) and np.array_equal(
        arrived.values, xp.values
    )


def routes(data, scratch):
    stars, xp, sky = _sky(scratch, 60_000)
    stars[["source_id"]].write(scratch / "ids.csv")
    (scratch / "login").write_text(f"{USER}\n{PASSWORD}\n")
    row("route", "killed", "whole", "accounted for", "refused requests", "seconds")
    for route, login in (
        (r, x) for r in ("aip", "esa") for x in ([], ["--credentials", scratch / "login"])
    ):
        with Server("esa", sky) as esa, Server("aip", sky) as aip, Server("vizier", sky) as vizier:
            folder, start = scratch / f"{route}{len(login)}", time.perf_counter()
            words = [
                scratch / "ids.csv",
                "-o",
                folder,
                "--gaia-url",
                esa.url,
                "--vizier-url",
                vizier.url,
            ]
            words += login + ["--xp-url", f"{aip.url}/tap"] * (route == "aip")
            esa.faults, aip.faults = [("sync", "hang up"), ("/data", "cut")], [("result", "cut")]
            killed = _fetch(words, folder / "xp")
            aip.jobs.clear()  # a real server ends the job that the killed run left
            assert _fetch(words) == 0
            count = len(Table.read(folder / "empty.csv")) + len(xp)
            refused = len(esa.rejections + aip.rejections + vizier.rejections)
            row(
                route + ", signed in" * bool(login),
                killed < 0,
                _is_whole(folder, xp),
                count,
                refused,
                time.perf_counter() - start,
            )
            if route == "aip" and not login:
                table = secondlight.fetch(
                    None, folder, cuts=True, gaia_url=esa.url, vizier_url=vizier.url
                )
                expected = len(secondlight.select(stars[np.isin(stars["source_id"], xp.source_id)]))
                row("the paper's cuts, anonymous", f"{table['has_xp'].sum():,} of {expected:,}")


def _queries():
    by_id = [catalogues.DISTANCES, catalogues.EXTINCTIONS, *catalogues.SURVEYS.values()]
    for release in (DR3, DR4):
        by_id += [
            f(release) for f in (catalogues.sources, catalogues.periods, catalogues.neighbours)
        ]
    chosen = cuts.chosen_cuts(colour_cut=True, astrometric_cuts=True)
    return by_id, [cuts.as_adql(chosen, release, (0, cuts.ID_LIMIT)) for release in (DR3, DR4)]


def parser(data, scratch):
    def parses(query):
        words = ["java", "-jar", "/usr/share/java/adql.jar", "-s"]
        return subprocess.run(words, input=query, text=True, capture_output=True).returncode == 0

    by_id, whole = _queries()
    queries = [*(query.of(np.arange(2)) for query in by_id), *whole, XP_QUERY]
    queries.append(secondlight.selection_query(parts=4).partition(";")[0])
    row("adql-java accepts", f"{sum(map(parses, queries))} of {len(queries)}")
    row("and rejects AS distance", not parses("SELECT r_med_geo AS distance FROM gaiadr3.t"))


def _publish(schema, tables):
    """DaCHS makes the tables from a resource descriptor, and PostgreSQL copies the rows in."""

    def column(name, kind):
        sql = {"i": "bigint", "f": "double precision"}.get(kind, "text")
        sql = "double precision[]" if name in ARRAYS else sql
        return f'<column name="{name}" type="{sql}" required="{kind == "i"}"/>'

    folder, text = Path("/var/gavo/inputs", schema), ""
    for name, rows in tables.items():
        columns = (column(c, rows[c].dtype.kind) for c in rows)
        text += f'<table id="{name}" onDisk="True" adql="True">{"".join(columns)}</table>'
        text += f'<data id="make_{name}"><make table="{name}"/></data>'
    folder.mkdir(exist_ok=True)
    (folder / "q.rd").write_text(f'<resource schema="{schema}">{text}</resource>')
    subprocess.run(["dachs", "imp", f"{schema}/q"], check=True, capture_output=True)
    for name, rows in tables.items():
        words = [
            "runuser",
            "-u",
            "postgres",
            "--",
            "psql",
            "gavo",
            "-c",
            f"COPY {schema}.{name} FROM STDIN CSV",
        ]
        subprocess.run(
            words,
            input=rows.to_csv(header=False, index=False),
            text=True,
            check=True,
            capture_output=True,
        )


def real_server(data, scratch):
    stars, xp, sky = _sky(scratch, 3000)
    for schema in ("gaiadr1", "gaiadr3", "gaiadr4"):
        names = [
            name for (name,) in sky.database.execute(f"SELECT name FROM {schema}.sqlite_master")
        ]
        tables = {
            name: pd.read_sql(f"SELECT * FROM {schema}.{name}", sky.database) for name in names
        }
        if schema == "gaiadr3":
            arrays = sky.arrays("Gaia DR3", xp.source_id, ",")
            tables["xp_continuous_mean_spectrum"] = arrays.assign(
                **{n: "{" + arrays[n] + "}" for n in ARRAYS}
            )
        _publish(schema, tables)
    subprocess.run(["dachs", "serve", "start"], check=True)
    try:
        time.sleep(10)
        urlopen(f"{DACHS}/tap/availability").close()
        secondlight.fetch(stars, scratch / "dachs", xp_url=f"{DACHS}/tap", catalogue=False)
        files = list(scratch.glob("dachs/xp/*"))
        row(
            "spectra arrive whole",
            _is_whole(scratch / "dachs", xp),
            sum(len(pq.read_table(f)) for f in files),
        )
        tap, (by_id, whole) = Tap(f"{DACHS}/tap"), _queries()
        for query in (q for q in by_id if q not in (catalogues.DISTANCES, catalogues.EXTINCTIONS)):
            adql = query.of(np.asarray(stars["source_id"]))
            row(
                query.title,
                query.release.name,
                len(tap.query(adql)),
                "rows; SQLite:",
                len(sky.database.execute(adql).fetchall()),
            )
        for adql in whole:
            row(
                "the cuts",
                len(tap.job(adql)),
                "rows; SQLite:",
                len(sky.database.execute(adql).fetchall()),
            )
    finally:
        subprocess.run(["dachs", "serve", "stop"], check=False)


if __name__ == "__main__":
    run_sections(__doc__, routes, parser, real_server)
