"""What every request passes first: the checks of host, token and origin."""

import hmac
import ipaddress
import re
from hmac import compare_digest
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::(?P<port>[0-9]{1,5}))?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: bytes, names: set[str]) -> None:
        self._app, self._token, self._names = app, token, names
        self._session = hmac.new(token, b"session", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host = _HOST.fullmatch(request.headers.get("host", "").lower())
        if not (host and self._is_ours(host["v6"] or host["name"])):
            return PlainTextResponse(
                "Unknown host name. Use an IP address, or the name given as --host.\n", 400
            )
        # Browsers share cookies among a host's ports, so two dashboards need two names.
        cookie = f"runner-{host['port'] or 80}"
        if request.method == "GET" and compare_digest(
            request.query_params.get("token", "").encode(), self._token
        ):
            return self._exchange(request, cookie)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if not (
            (scheme.lower() == "bearer" and compare_digest(bearer.encode("latin-1"), self._token))
            or compare_digest(request.cookies.get(cookie, "").encode(), self._session.encode())
        ):
            text = "A token is needed. Open the URL that `runner dashboard` printed.\n"
            return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})
        if request.method not in ("GET", "HEAD") and not _from_own_page(request):
            return PlainTextResponse("Actions are taken only from the dashboard's own pages.\n", 403)
        return None

    def _is_ours(self, name: str) -> bool:
        """DNS rebinding needs a name, so any address is safe. So is any port, as a tunnel may choose."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._names
        return True

    def _exchange(self, request: Request, cookie: str) -> Response:
        # One slash, since "//name" would lead to another host.
        path = "/" + quote(request.scope["path"].lstrip("/"))
        rest = [f"{quote(k)}={quote(v)}" for k, v in request.query_params.multi_items() if k != "token"]
        response = RedirectResponse(f"{path}?{'&'.join(rest)}" if rest else path, 303)
        secure = request.scope["scheme"] == "https"
        response.set_cookie(cookie, self._session, httponly=True, samesite="lax", secure=secure)
        return response


def _from_own_page(request: Request) -> bool:
    """SameSite is not enough: to a browser, another port of this host is the same site."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return request.headers.get("origin", "").partition("://")[2] == request.headers["host"]
