"""A postgresql:// URL, and the form of it that may be shown."""

import re
from urllib.parse import unquote

from remit.core.errors import UsageError

SCHEMES = ("postgresql://", "postgres://")
_SECRET_OPTIONS = {"password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}
_HOST = r"(?:\[[^\]/?@]*\]|[^:,/?@\[]*)(?::\d*)?"
# As libpq cuts it. With a bare / or @ in the password, it would take a piece of that for the host or path.
_URL = re.compile(
    rf"\w+://(?:(?P<user>[^:@/?]*)(?::(?P<password>[^@/]*))?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^?@]*)?)(?:\?(?P<options>[^@]*))?"
)


class Address:
    def __init__(self, url: str) -> None:
        if not url.isprintable() or not (parts := _URL.fullmatch(url)):
            raise malformed()
        options = [option.partition("=") for option in (parts["options"] or "").split("&") if option]
        if not all(equals for _, equals, _ in options):
            raise malformed()
        hidden = {key: value for key, _, value in options if unquote(key).lower() in _SECRET_OPTIONS}
        shown = "&".join(f"{key}={value}" for key, _, value in options if key not in hidden)
        user = f"{parts['user']}@" if parts["user"] else ""
        self.url = url
        self.location = f"{SCHEMES[0]}{user}{parts['place']}{'?' if shown else ''}{shown}"
        self.has_secrets = bool(parts["password"] or hidden)


def malformed() -> UsageError:
    """It does not quote the URL, since nobody can tell which part of a malformed one is the password."""
    return UsageError(
        "The store's URL is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only "
        "libpq's options after a ?. Inside a part, write @ as %40, / as %2F, & as %26 and % as %25."
    )
