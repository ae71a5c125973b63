"""Which servers are asked, and as whom."""

from dataclasses import dataclass, field
from functools import cached_property
from getpass import getpass
from pathlib import Path
from urllib.parse import urlsplit

from secondlight.archive.asking import Refused, Session, with_retries
from secondlight.archive.spectra import DataLink, XpTable
from secondlight.archive.tap import Tap
from secondlight.core.errors import InputError, UsageError, naming, parsing
from secondlight.core.files import PathLike
from secondlight.gaia.xp import DR3, Release

ESA = "https://gea.esac.esa.int"
AIP = "https://gaia.aip.de/tap"
VIZIER, VIZIER_TAP = "https://vizier.cds.unistra.fr", "https://tapvizier.cds.unistra.fr"
MOST_IDS, MOST_ANONYMOUS_IDS = 5000, 50


@dataclass(frozen=True)
class Login:
    user: str
    password: str = field(repr=False)

    @classmethod
    def of(cls, credentials: PathLike | None, user: str | None) -> "Login | None":
        """From a file with the two on two lines, as astroquery has it; or by asking."""
        if credentials is None:
            with parsing("password"):
                return None if user is None else cls(user, getpass(f"ESA password of {user}: "))
        if user is not None:
            raise UsageError("give --credentials or --user, not both")
        with naming(credentials), parsing("file"):
            lines = Path(credentials).read_text("utf-8-sig", "replace").strip().splitlines()
        if len(lines) != 2:
            raise InputError(f"{credentials} must hold a user name and a password, on two lines")
        return cls(*map(str.strip, lines))


@dataclass(frozen=True)
class Services:
    """An address that is given replaces every default host for its data."""

    release: Release = DR3
    gaia_url: str | None = None
    xp_url: str | None = None
    vizier_url: str | None = None
    login: Login | None = None

    def __post_init__(self) -> None:
        for address in filter(None, (self.gaia_url, self.xp_url, self.vizier_url)):
            if "@" in address:
                raise UsageError("an address may hold no password; see --credentials and --user")
            if urlsplit(address).scheme not in ("http", "https"):
                raise UsageError(f"{address} is not an http:// or https:// address")
        if self.xp_url and self.release != DR3:
            raise UsageError("--xp-url serves DR3 alone; DR4 spectra come from --gaia-url")

    @property
    def esa(self) -> str:
        return (self.gaia_url or ESA).rstrip("/")

    @property
    def vizier(self) -> str:
        return (self.vizier_url or VIZIER).rstrip("/")

    @cached_property
    def gaia_tap(self) -> Tap:
        return Tap(f"{self.esa}/tap-server/tap", self._session("tap-server"))

    @cached_property
    def vizier_tap(self) -> Tap:
        return Tap(f"{(self.vizier_url or VIZIER_TAP).rstrip('/')}/TAPVizieR/tap")

    @property
    def xp_table(self) -> XpTable | None:
        if self.xp_url or (self.release == DR3 and not self.gaia_url):
            # AIP's default queue ends a job after 30 s.
            tap = Tap((self.xp_url or AIP).rstrip("/"), options={"QUEUE": "5m"})
            return XpTable(tap, self.xp_url or "AIP")
        return None

    @property
    def has_datalink(self) -> bool:
        return bool(self.gaia_url or not self.xp_url)

    @cached_property
    def datalink(self) -> DataLink:
        most = MOST_IDS if self.login else MOST_ANONYMOUS_IDS
        return DataLink(
            f"{self.esa}/data-server/data", self._session("data-server"), self.release, most
        )

    def _session(self, server: str) -> Session:
        """ESA's two servers each set a cookie of their own."""
        session = Session()
        if self.login:
            with naming(f"{self.esa} did not sign in {self.login.user}"):
                with_retries(lambda: self._sign_in(session, f"{self.esa}/{server}/login"))
        return session

    def _sign_in(self, session: Session, address: str) -> None:
        """No redirect is followed, and no reply is quoted: either could give the password away."""
        assert self.login
        form = {"username": self.login.user, "password": self.login.password}
        try:
            reply = session.post(address, form, allow_redirects=False)
        except Refused:
            raise Refused("check the user name and the password") from None
        except InputError:
            raise InputError("the server does not answer") from None
        if reply.is_redirect and not session.cookies:
            raise Refused("the server sends logins elsewhere; name that address with --gaia-url")
