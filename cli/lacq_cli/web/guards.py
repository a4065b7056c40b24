"""Who may talk to the service, and what a browser may do with its replies."""

import ipaddress
import re
import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lacq.service.browser import is_loopback

MAX_BODY = 256 * 1024
SIGN_IN = "/api/sign-in"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)


def cookie_name(request: HTTPConnection) -> str:
    """A browser shares a host's cookies among its ports, and each port may be another service."""
    port = re.search(r":(\d+)$", request.headers.get("host", ""), re.ASCII)
    return f"lacq_token_{port[1]}" if port else "lacq_token"


@dataclass(frozen=True)
class Access:
    """Without a token, only loopback names are answered, whatever address the service is bound to."""

    token: str | None = field(default=None, repr=False)
    hosts: frozenset[str] = frozenset()  # names that it goes by, in lower case

    def accepts(self, token: str) -> bool:
        return self.token is None or secrets.compare_digest(token.encode(), self.token.encode())

    def refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not self._goes_by(host):
            return 403, "this service does not go by that host name; `lacq serve --allow-host NAME` adds one"
        is_data = path.startswith("/api/")
        is_cross_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if origin not in ("", f"http://{host}", f"https://{host}") or (is_data and is_cross_site):
            return 403, "requests from other sites are refused"
        tokens = headers.get("authorization", "").removeprefix("Bearer "), request.cookies.get(cookie_name(request), "")
        if is_data and path != SIGN_IN and not any(map(self.accepts, tokens)):
            return 401, "this service needs its token"
        return None

    def _goes_by(self, header: str) -> bool:
        """Another site can point a name of its own at this machine, but it cannot pose as a bare address."""
        found = _HOST.fullmatch(header)
        name = (found[1] or found[2]) if found else ""
        return is_loopback(name) or (self.token is not None and (name in self.hosts or _address(name) is not None))


@dataclass
class Guard:
    """ASGI middleware that applies an `Access`, and puts the protective headers on every reply."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        refusal = self.access.refusal(HTTPConnection(scope)) if scope["type"] == "http" else None
        app = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self.app
        await app(scope, receive, protected)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
