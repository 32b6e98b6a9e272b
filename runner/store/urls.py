"""A postgresql:// URL, read by psycopg's own parser, and written again without its secrets."""

import re
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

# libpq marks the options that a dialog must mask or leave out.
_SECRETS = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults() if option.dispchar}
# It quotes nothing, since any part of a URL that is misread may be a secret.
_INVALID = (
    "the store is not a valid PostgreSQL URL: check its options, and inside a name or a password "
    "write @ as %40, / as %2F, ? as %3F, & as %26 and % as %25"
)


def parse(url: str) -> dict[str, str]:
    # An unescaped @ or / moves part of a password into a field that is shown.
    bare = _options(re.sub(r"(?i)%40|%3F", "_", url))
    if (
        "@" in bare.get("host", "")[1:] + bare.get("dbname", "")
        or "?" in bare.get("user", "")
        or not re.fullmatch(r"[\d,]*", bare.get("port", ""))
    ):
        raise ValueError(_INVALID)
    return _options(url)


def _options(url: str) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        raise ValueError(_INVALID) from None


def without_secrets(options: dict[str, str]) -> str:
    return masked({name: value for name, value in options.items() if name not in _SECRETS})


def masked(options: dict[str, str]) -> str:
    """A URL with *** for each secret."""
    rest = {name: "***" if name in _SECRETS else value for name, value in sorted(options.items())}
    user = quote(rest.pop("user", ""), safe="") + (":***" if rest.pop("password", "") else "")
    server = ""
    if re.fullmatch(r"[\w.-]+", rest.get("host", "")) and "," not in rest.get("port", ""):
        server = rest.pop("host") + (f":{rest.pop('port')}" if "port" in rest else "")
    name = quote(rest.pop("dbname", ""), safe="")
    query = urlencode(rest, safe="*/,:", quote_via=quote)
    return f"postgresql://{user and user + '@'}{server}/{name}{query and '?' + query}"
