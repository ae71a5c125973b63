"""One tiny request to each service, in the form that a download would make it."""

from collections.abc import Callable, Iterator

import numpy as np

from secondlight.archive import catalogues
from secondlight.archive.asking import with_retries
from secondlight.archive.services import Services
from secondlight.archive.vizier import cone_search
from secondlight.core.errors import InputError
from secondlight.surveys.known import SURVEYS

SOURCE = np.array([5937083312263887616])  # it has a spectrum in DR3, but an empty answer will do


def checks(services: Services) -> Iterator[tuple[str, str, str]]:
    """Each service's name, its address, and `ok` or what went wrong."""
    twomass = SURVEYS["2mass"].catalogue
    as_whom = ", signed in" * bool(services.login)
    assert twomass
    requests: list[tuple[str, str, Callable[[], object]]] = []
    if table := services.xp_table:
        requests.append(("XP table", table.tap.address, lambda: table(SOURCE)))
    if services.has_datalink:
        requests.append((f"DataLink{as_whom}", services.esa, lambda: services.datalink(SOURCE)))
    sources, dust = catalogues.sources(services.release), catalogues.EXTINCTIONS
    requests += [
        (f"Gaia TAP{as_whom}", services.esa, lambda: services.gaia_tap.query(sources.of(SOURCE))),
        (
            "VizieR TAP",
            services.vizier_tap.address,
            lambda: services.vizier_tap.query(dust.of(SOURCE)),
        ),
        (
            "VizieR cones",
            services.vizier,
            lambda: cone_search(services.vizier, twomass.vizier, np.zeros((1, 2)), 2),
        ),
    ]
    for name, address, request in requests:
        try:
            with_retries(request, attempts=1)
            yield name, address, "ok"
        except InputError as error:
            yield name, address, str(error)
