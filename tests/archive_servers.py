"""Stand-ins for ESA, AIP and VizieR on loopback, which enforce what those services document.

Queries must pass another project's ADQL parser, and then run in SQLite on the real tables' names.
"""

import io
import re
import sqlite3
import threading
import zipfile
from email import message_from_bytes
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
from astropy.table import Table
from queryparser.adql import ADQLQueryTranslator

USER, PASSWORD = "astronomer", "c0rrect horse&battery"
SKY = 12 << 59
ARRAYS = [
    f"{b}_{p}"
    for b in ("bp", "rp")
    for p in ("coefficients", "coefficient_errors", "coefficient_correlations")
]
VOTABLE = (
    '<?xml version="1.0"?><VOTABLE version="1.3"><RESOURCE type="results">{}</RESOURCE></VOTABLE>'
)
JOB = (
    '<uws:job xmlns:uws="http://www.ivoa.net/xml/UWS/v1.0" xmlns:xlink="http://www.w3.org/1999/xlink">'
    "<uws:jobId>1</uws:jobId><uws:phase>{}</uws:phase>{}</uws:job>"
)
ERROR = "<uws:errorSummary><uws:message>{}</uws:message></uws:errorSummary>"
RESULT = '<uws:results><uws:result id="result" xlink:href="{}"/></uws:results>'


class Rejected(Exception):
    """Its arguments are an HTTP status and a body."""


class Sky:
    """The archives' tables for these stars, of which those in `xp` have spectra.

    In DR4 every third star has another id, and the last has none.
    """

    def __init__(self, stars, xp, dr4_xp=None):
        stars = stars.to_pandas()
        ids = stars["source_id"].to_numpy()
        self.dr4_ids = np.where(np.arange(len(ids)) % 3, ids, ids + 2**34)[:-1]
        self.spectra = {"Gaia DR3": xp, "Gaia DR4": dr4_xp}
        self.database = sqlite3.connect(":memory:", check_same_thread=False)
        self.database.create_function("POWER", 2, lambda x, n: None if None in (x, n) else x**n)
        source = stars.drop(columns="av").assign(
            bp_rp=stars["phot_bp_mean_mag"] - stars["phot_rp_mean_mag"],
            parallax_over_error=stars["parallax"] / stars["parallax_error"],
            phot_variable_flag="NOT_AVAILABLE",
            **dict.fromkeys(("pmra", "pmdec", "ipd_gof_harmonic_amplitude"), 0.0),
            **dict.fromkeys(("ruwe", "astrometric_excess_noise_sig"), 1.0),
            **{f"phot_{band}_mean_flux_over_error": 200.0 for band in ("g", "bp", "rp")},
        )
        half = source["phot_bp_rp_excess_factor"] / 2
        dr4 = source.assign(phot_g_mean_flux=1.0, phot_bp_mean_flux=half, phot_rp_mean_flux=half)
        dr4 = dr4.drop(columns="phot_bp_rp_excess_factor")[:-1].assign(source_id=self.dr4_ids)
        has_xp, distance = (
            np.where(np.isin(ids, xp.source_id), "true", "false"),
            1000 / stars["parallax"],
        )
        match, g = (
            {"source_id": ids, "original_ext_source_id": ids.astype(str)},
            stars["phot_g_mean_mag"],
        )
        tables = {
            "gaiadr3.gaia_source": source.assign(has_xp_continuous=has_xp),
            "gaiadr3.vari_eclipsing_binary": {"source_id": ids[:1], "frequency": 2.0},
            "gaiadr3.xp_continuous_mean_spectrum": {"source_id": xp.source_id},
            "gaiadr3.tmass_psc_xsc_best_neighbour": match,
            "gaiadr3.allwise_best_neighbour": match,
            "gaiadr1.tmass_original_valid": {"designation": ids.astype(str), "ph_qual": "AAU"}
            | {
                "j_m": g,
                "j_msigcom": 0.3,
                "h_m": g,
                "h_msigcom": 0.3,
                "ks_m": g - 3,
                "ks_msigcom": np.nan,
            },
            "gaiadr1.allwise_original_valid": {"designation": ids.astype(str), "ph_qual": "ABUU"}
            | {
                "w1mpro": g,
                "w1mpro_error": 0.3,
                "w2mpro": g,
                "w2mpro_error": 0.3,
                "cc_flags": "0H00",
            },
            "external.gaiaedr3_distance": {"source_id": ids, "r_med_geo": distance}
            | {"r_lo_geo": 0.98 * distance, "r_hi_geo": 1.02 * distance},
            "gaiadr4.gaia_source": dr4,
            "gaiadr4.all_source_flags": {"source_id": self.dr4_ids, "has_xp": has_xp[:-1]},
            "gaiadr4.vari_eclipsing_binary": {"source_id": self.dr4_ids[:1], "frequency": 4.0},
            # Each star's true match, and then a neighbour that is none.
            "gaiadr4.dr3_neighbourhood": {
                "source_id": np.append(self.dr4_ids, self.dr4_ids),
                "dr3_source_id": np.append(ids[:-1], ids[1:]),
                "angular_distance": np.repeat([30.0, 10.0], len(ids) - 1),
                "probable_match": np.repeat(["true", "false"], len(ids) - 1),
            },
            'main."J/MNRAS/508/3877/maincat"': {"GaiaEDR3": ids, "meanAV": stars["av"]},
            "TAP_UPLOAD.ids": {"source_id": ids[:0]},
        }
        for schema in {name.partition(".")[0] for name in tables} - {"main"}:
            self.database.execute(f"ATTACH ':memory:' AS {schema}")
        for name, columns in tables.items():
            self.put(name, pd.DataFrame(columns))

    def put(self, name, rows):
        rows.to_sql("new", self.database, index=False)
        self.database.executescript(
            f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} AS SELECT * FROM new; DROP TABLE new"
        )

    def arrays(self, release, ids, separator):
        """The ids that have spectra, and each array of theirs as text."""
        xp = self.spectra[release]
        xp, columns = xp[np.isin(xp.source_id, ids)], {}
        for band, at in xp.release.bands.items():
            size = at.stop - (at.start or 0)
            for name, matrix in (("coefficients", xp.values), ("coefficient_errors", xp.errors)):
                columns[f"{band}_{name}"] = [
                    separator.join(map(str, r)) for r in matrix[:, at].tolist()
                ]
            columns[f"{band}_coefficient_correlations"] = separator.join(
                ["0.0"] * (size * (size - 1) // 2)
            )
        return pd.DataFrame({"source_id": xp.source_id} | columns)


@cache
def check_adql(query):
    ADQLQueryTranslator(query)


def votable(rows, status="OK"):
    kinds = {"i": 'datatype="long"', "f": 'datatype="double"'}
    fields = "".join(
        f'<FIELD name="{name}" '
        + (
            'datatype="double" arraysize="*"'
            if name in ARRAYS
            else kinds.get(rows[name].dtype.kind, 'datatype="char" arraysize="*"')
        )
        + "/>"
        for name in rows
    )
    cells = zip(
        *(rows[name].astype(object).where(rows[name].notna(), "") for name in rows), strict=True
    )
    body = "".join(f"<TR><TD>{'</TD><TD>'.join(map(str, row))}</TD></TR>" for row in cells)
    table = f"<TABLE>{fields}<DATA><TABLEDATA>{body}</TABLEDATA></DATA></TABLE>"
    overflow = '<INFO name="QUERY_STATUS" value="OVERFLOW"/>' * (status == "OVERFLOW")
    return VOTABLE.format(f'<INFO name="QUERY_STATUS" value="OK"/>{table}{overflow}')


class Handler(BaseHTTPRequestHandler):
    """A fault in `server.faults` strikes the next request whose path holds its first word."""

    def respond(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"] or 0)), urlsplit(self.path)
        self.body, self.form = body, dict(parse_qsl(url.query)) | self.fields(body)
        self.server.requests.append((url.path, self.form, str(self.headers)))
        fault, self.extra = next((f for f in self.server.faults if f[0] in url.path), None), {}
        if fault:
            self.server.faults.remove(fault)
        try:
            if fault and isinstance(fault[1], int):
                self.extra = {"Retry-After": "0"}
                raise Rejected(fault[1], "<html>Something went wrong</html>")
            status, reply = 200, self.answer(url.path)
        except Rejected as rejection:
            status, reply = rejection.args
            self.server.rejections += [reply] * (status >= 400 and not fault)
        reply, kind = reply if isinstance(reply, bytes) else reply.encode(), fault and fault[1]
        if kind != "hang up":
            self.send_response(status)
            for header in self.extra.items():
                self.send_header(*header)
            self.end_headers()
            spoilt = {
                "cut": reply[: len(reply) * 2 // 3],
                "nothing": b"",
                "html": b"<html>Hello</html>",
            }
            self.wfile.write(spoilt.get(kind, reply))

    do_GET = do_POST = do_DELETE = respond

    def fields(self, body):
        if "multipart" not in (kind := self.headers["Content-Type"] or ""):
            return dict(parse_qsl(body.decode()))
        parts = message_from_bytes(f"Content-Type: {kind}\n\n".encode() + body).get_payload()
        return {
            p.get_param("name", header="content-disposition"): p.get_payload(decode=True).decode()
            for p in parts
        }

    def answer(self, path):
        server, first = self.server, path.split("/")[1]
        self.is_signed_in = f"JSESSIONID={first}" in (self.headers["Cookie"] or "")
        if first not in server.serves:
            raise Rejected(404, "Not found")
        if path.endswith("/login"):
            if self.form != {"username": USER, "password": PASSWORD}:
                raise Rejected(401, f"Bad credentials: {self.form}")
            self.extra["Set-Cookie"] = f"JSESSIONID={first}; Path=/{first}"
            return ""
        if path == "/data-server/data":
            return self.datalink()
        if path == "/viz-bin/votable":
            return self.cones()
        if path.endswith("tap/sync"):
            try:
                return self.query(self.form, 60)
            except ValueError as error:
                info = f'<INFO name="QUERY_STATUS" value="ERROR">{escape(str(error))}</INFO>'
                raise Rejected(400, VOTABLE.format(info)) from None
        return self.job(*re.fullmatch(r"(.*tap/async)/?(\d*)(.*)", path).groups())

    def job(self, base, number, rest):
        jobs = self.server.jobs
        if not number:
            if len(jobs) >= self.server.most_jobs:
                raise Rejected(503, "The queue is full")
            jobs[number := str(next(self.server.numbers))] = [self.form, "PENDING", ""]
        elif self.command == "DELETE":
            del jobs[number]
        elif rest == "/phase":
            job = jobs[number]  # it may be deleted while it runs
            queue = {None: 30, "30s": 30, "5m": 300, "2h": 7200}[job[0].get("QUEUE")]
            limit = queue if base == "/tap/async" else 7200 if self.is_signed_in else 60
            try:
                job[1:] = "COMPLETED", self.query(job[0], limit)
            except ValueError as error:
                job[1:] = "ERROR", str(error)
        elif rest:
            return jobs[number][2]
        else:
            _, phase, reply = jobs[number]
            error = ERROR.format(escape(reply[:999]))
            result = RESULT.format(f"{base}/{number}/results/result")
            return JOB.format(phase, {"ERROR": error, "COMPLETED": result}.get(phase, ""))
        self.extra["Location"] = f"{base}/{number}"
        raise Rejected(303, "")

    def query(self, form, time_limit):
        server, query = self.server, form["QUERY"]
        server.queries.add(
            short := re.sub(r"\d{7,}", "1", re.sub(r"IN \([\d, ]+\)", "IN (1, 2)", query))
        )
        seconds, is_aip = 0, server.serves == ["tap"]
        if "UPLOAD" in form:
            uploaded = Table.read(io.BytesIO(form["ids"].encode()), format="votable")
            server.sky.put("TAP_UPLOAD.ids", uploaded.to_pandas())
            seconds = 0.02 * len(uploaded)
        elif " IN (" not in query:
            cut = re.search(r"BETWEEN (\d+) AND (\d+)", query) or (0, 0, SKY)
            seconds = server.whole_sky_seconds * (int(cut[2]) - int(cut[1])) / SKY
        if seconds > time_limit:
            raise ValueError("Job timeout/aborted.")
        try:
            check_adql(short)
            if ("xp_continuous_mean" in query) != is_aip or ("maincat" in query) != (
                "TAPVizieR" in self.path
            ):
                raise LookupError("that table is elsewhere")
            rows = pd.read_sql(query, server.sky.database)
        except Exception as error:
            raise ValueError(f"Cannot parse query: {error}") from None
        if is_aip:
            rows = server.sky.arrays("Gaia DR3", rows["source_id"], " ")
        most = int(form.get("MAXREC", 2000))
        # ESA's own limit is not marked in the reply.
        kept = rows[: most if self.is_signed_in else min(most, server.most_rows)]
        return votable(kept, "OVERFLOW" if len(kept) == most < len(rows) else "OK")

    def datalink(self):
        form, ids = self.form, self.form.get("ID", "").split(",")
        products = {"Gaia DR3": "XP_CONTINUOUS", "Gaia DR4": "MEAN_SPECTRUM_XP"}
        if len(ids) > (most := 5000 if self.is_signed_in else 50):
            raise Rejected(
                500, f"Maximum number of Source Ids reached (max: {most}, found: {len(ids)})"
            )
        if form.get("DATA_STRUCTURE") != "DATAMODEL_GAIA":
            raise Rejected(500, "Invalid Data Structure parameter")
        release = form.get("RELEASE")
        if (
            form.get("RETRIEVAL_TYPE") != products.get(release)
            or self.server.sky.spectra[release] is None
        ):
            raise Rejected(500, f"No services found for SOURCE_ID and {release}")
        rows = self.server.sky.arrays(release, np.array(ids, np.int64), ", ")
        if not len(rows):
            return b""
        text = rows.assign(**{name: "(" + rows[name] + ")" for name in ARRAYS}).to_csv(index=False)
        if not self.server.zips:
            return text
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as reply:
            reply.writestr(f"{products[release]}_RAW.csv", text)
        return stream.getvalue()

    def cones(self):
        script = self.body.decode()
        options = dict(line.partition("=")[::2] for line in script.splitlines() if line[0] == "-")
        targets = re.search(r"(?s)-c=<<(\S+)\n(.*)\n\1", script)
        if not (targets and {"-source", "-c.rs"} <= set(options)):
            return VOTABLE.format('<INFO name="Error" value="Unknown or missing constraint"/>')
        centres = np.array(re.findall(r"([\d.]+)([+-][\d.]+)", targets[2]), float)
        rows = pd.read_sql(
            "SELECT ra AS RAJ2000, dec AS DEJ2000 FROM gaiadr3.gaia_source",
            self.server.sky.database,
        )
        near = (
            np.abs(rows.to_numpy()[:, None] - centres).max(axis=2).min(axis=1)
            < float(options["-c.rs"]) / 3600
        )
        rows = rows[near & (options["-source"] == "II/246/out")].assign(Jmag=16.0)
        rows = rows.assign(e_Jmag=0.1) if "-out.all" in options else rows
        return votable(rows if options.get("-out.max") == "unlimited" else rows[:50])

    def log_message(self, *arguments):
        pass


class Server(HTTPServer):
    SERVICES = (
        ("esa", ["tap-server", "data-server"]),
        ("aip", ["tap"]),
        ("vizier", ["TAPVizieR", "viz-bin"]),
    )

    def __init__(self, name, sky):
        super().__init__(("127.0.0.1", 0), Handler)
        self.sky, self.serves, self.url = (
            sky,
            dict(self.SERVICES)[name],
            f"http://127.0.0.1:{self.server_port}",
        )
        self.most_jobs, self.most_rows, self.whole_sky_seconds = (
            1 if name == "aip" else 5,
            50_000,
            600,
        )
        self.zips, self.jobs, self.numbers = False, {}, count(1)
        self.requests, self.faults, self.rejections, self.queries = [], [], [], set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
