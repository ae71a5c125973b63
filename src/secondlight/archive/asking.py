"""Asking a server: what its failures mean, and which are worth another try."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import requests

from secondlight import __version__
from secondlight.core.arrays import batches
from secondlight.core.errors import InputError, parsing
from secondlight.core.progress import track

T = TypeVar("T")

ATTEMPTS = 5
FIRST_WAIT, LONGEST_WAIT = 1.0, 300.0  # seconds; the wait triples after each failure
TIMEOUT = (15, 600)  # seconds to connect, and to wait for more of a reply

# ESA answers a wrong request with HTTP 500 too, so the words decide and not the code.
MOST_ALLOWED = re.compile(r"Maximum number of Source Ids reached \(max: (\d+)")
TOO_SLOW = re.compile(r"time.?out|timed out|time limit|execution time|aborted", re.IGNORECASE)
BUSY = re.compile(r"queue|busy|too many|maintenance|unavailable|try (again )?later", re.IGNORECASE)
WRONG = re.compile(
    r"parameter|deprecated|invalid|no services|no formatter|unknown|unresolved|syntax|cannot parse",
    re.IGNORECASE,
)


class Failed(InputError):
    """It may work later, after `wait` seconds if the server named a time."""

    wait = 0.0


class Refused(InputError):
    """Asking again would not help."""


class TooMuch(InputError):
    """Asking for less would help: for `most` ids, if the server named a number."""

    most = 0


def failure(reason: str, is_refusal: bool = False) -> InputError:
    """What the server's words mean. `is_refusal` is the answer where they do not say."""
    words = " ".join(re.sub(r"<[^>]*>", " ", reason[:20_000]).split())
    if allowed := MOST_ALLOWED.search(words):
        error = TooMuch(allowed[0] + ")")
        error.most = int(allowed[1])
        return error
    meanings = ((WRONG, Refused), (TOO_SLOW, TooMuch), (BUSY, Failed))
    kind = next((k for pattern, k in meanings if pattern.search(words)), None)
    return (kind or (Refused if is_refusal else Failed))(words[:300])


class Session(requests.Session):
    """Every request has a time limit, and a failed one raises what it means."""

    def __init__(self) -> None:
        super().__init__()
        self.headers["User-Agent"] = f"secondlight/{__version__}"

    def request(self, method: Any, url: Any, *rest: Any, **options: Any) -> requests.Response:
        is_poll = "timeout" in options  # pyvo sets its own while it waits for a job
        options.setdefault("timeout", TIMEOUT)
        try:
            reply = super().request(method, url, *rest, **options)
        except requests.ReadTimeout:
            raise (Failed if is_poll else TooMuch)("no reply in time") from None
        except requests.ConnectionError:
            raise Failed("the connection could not be made, or was lost") from None
        if reply.status_code < 400:
            return reply
        reason = f"HTTP {reply.status_code} {reply.text}"
        if reply.status_code in (429, 502, 503):
            error = Failed(str(failure(reason)))
            named = reply.headers.get("Retry-After", "")
            error.wait = min(float(named), LONGEST_WAIT) if named.isdigit() else 0.0
            raise error
        if reply.status_code in (408, 413, 504):
            raise TooMuch(str(failure(reason)))
        raise failure(reason, reply.status_code < 500)


def with_retries(request: Callable[[], T], attempts: int = ATTEMPTS) -> T:
    """A reply that cannot be parsed was most likely cut short, so it is asked for again too."""
    for attempt in range(attempts):
        try:
            with parsing("reply"):
                return request()
        except (Refused, TooMuch):
            raise
        except InputError as error:
            if attempt == attempts - 1:
                raise Failed(f"failed {attempts} times: {error}" if attempt else error) from None
            time.sleep(max(FIRST_WAIT * 3**attempt, getattr(error, "wait", 0)))
    raise AssertionError("unreachable")


def in_batches(
    ask: Callable[[np.ndarray], T], ids: np.ndarray, size: int, description: str
) -> Iterator[T]:
    """The answer for each batch of `size` ids, or of fewer once the server finds that too many."""
    for rest in track(batches(ids, size), description):
        while len(rest):
            batch = rest[:size]
            try:
                yield with_retries(lambda batch=batch: ask(batch))  # type: ignore[misc]
                rest = rest[len(batch) :]
            except TooMuch as error:
                if len(batch) == 1:
                    raise Failed(f"cannot answer for one source: {error}") from None
                size = error.most if 0 < error.most < len(batch) else len(batch) // 2
