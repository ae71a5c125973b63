"""A TAP service, through pyvo."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from astropy.io import votable
from astropy.table import Table
from pyvo.dal import DALQueryError, TAPQuery, TAPResults
from pyvo.dal.tap import AsyncTAPJob

from secondlight.archive.asking import Session, TooMuch, failure
from secondlight.core.errors import InputError
from secondlight.gaia.cuts import MOST_ROWS

LONGEST_JOB = 3 * 3600  # seconds, which is more than any service allows
NUMBERS = re.compile(rb'(<FIELD(?=[^>]*arraysize)[^>]*datatype=")(?:double|float)("[^>]*>)')


@dataclass(frozen=True)
class Tap:
    """`options` go with each job. A reply that was cut at a limit of rows raises `TooMuch`."""

    address: str
    session: Session = field(default_factory=Session)
    options: dict[str, str] = field(default_factory=dict)

    def query(self, adql: str) -> Table:
        request = TAPQuery(self.address, adql, maxrec=MOST_ROWS, session=self.session)
        return _table(request.submit().content)

    def job(self, adql: str, ids: np.ndarray | None = None) -> Table:
        """An asynchronous query, with `ids` uploaded as the table `ids`. It is then deleted."""
        uploads = None if ids is None else {"ids": Table({"source_id": ids})}
        job = AsyncTAPJob.create(
            self.address,
            adql,
            maxrec=MOST_ROWS,
            uploads=uploads,
            session=self.session,
            **self.options,
        )
        try:
            job.run().wait(timeout=LONGEST_JOB)
            job.raise_if_error()
            return _table(self.session.get(job.result_uri).content)
        except DALQueryError as error:
            raise failure(f"job {job.phase}: {error}", is_refusal=True) from None
        finally:
            with suppress(InputError):  # the server clears it in time
                job.delete()


def _table(reply: bytes) -> Table:
    """Columns are in lower case. Arrays of numbers stay text, which astropy reads far faster."""
    head, cells, rest = reply.partition(b"<TABLEDATA")
    if cells:
        head = NUMBERS.sub(
            lambda field: re.sub(
                rb'arraysize="[^"]*"', b'arraysize="*"', b"char".join(field.groups())
            ),
            head,
        )
    try:
        results = TAPResults(votable.parse(io.BytesIO(head + cells + rest)))
    except DALQueryError as error:
        raise failure(str(error), is_refusal=True) from None
    table = results.to_table()
    if results.query_status == "OVERFLOW" or len(table) >= MOST_ROWS:
        raise TooMuch(f"the reply was cut at {len(table):,} rows")
    table.rename_columns(table.colnames, [name.lower() for name in table.colnames])
    return table
