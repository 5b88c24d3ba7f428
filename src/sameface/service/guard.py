"""Who may ask, and how much: everything that is decided before a request's body is read."""

import asyncio
import hmac
import ipaddress
import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sameface.errors import SettingError

# These say nothing about anybody, so they need no key and are answered even under load.
_PUBLIC = re.compile(r"/|/health|/openapi\.json|/page/[\w.]+")


@dataclass(frozen=True, slots=True)
class Limits:
    api_key: str | None = field(default=None, repr=False)
    max_upload: int = 32_000_000  # bytes in one request
    queue: int = 64  # requests in progress
    upload_seconds: float = 60  # so that stalled uploads cannot hold the queue


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def check_address(host: str, limits: Limits) -> None:
    if not (is_loopback(host) or limits.api_key):
        raise SettingError(f"Listening on {host!r} would let other machines in. Set SAMEFACE_API_KEY first.")


class Guard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._in_progress = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        public = scope["method"] in ("GET", "HEAD") and bool(_PUBLIC.fullmatch(scope["path"]))
        if refusal := self._refusal(Headers(scope=scope), public, counted=not public and scope["path"] != "/metrics"):
            status, detail, headers = refusal
            await JSONResponse({"detail": detail}, status, headers)(scope, receive, send)
            return
        deadline = asyncio.get_running_loop().time() + self._limits.upload_seconds

        async def receive_in_time() -> Message:
            try:
                async with asyncio.timeout_at(deadline):
                    return await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload took too long.") from None

        self._in_progress += not public
        try:
            await self._app(scope, receive if public else receive_in_time, send)
        finally:
            self._in_progress -= not public

    def _refusal(self, headers: Headers, public: bool, *, counted: bool) -> tuple[int, str, dict[str, str]] | None:
        key, host = self._limits.api_key, headers.get("host", "")
        # Another site can point its own name at 127.0.0.1, and the browser then takes us for that site.
        if not key and not is_loopback(re.sub(r":\d+$", "", host)):
            return 403, "Without an API key, the service answers only to localhost.", {}
        if public:
            return None
        if site := headers.get("sec-fetch-site"):
            foreign = site not in ("same-origin", "none")
        else:
            foreign = "origin" in headers and headers["origin"].partition("://")[2] != host
        if foreign:
            return 403, "Requests from other web pages are refused.", {}
        offered = headers.get("x-api-key") or re.sub(r"(?i)^bearer +", "", headers.get("authorization", ""))
        if key and not hmac.compare_digest(offered.encode("latin-1"), key.encode()):
            return 401, "Send the API key as 'Authorization: Bearer KEY'.", {"WWW-Authenticate": "Bearer"}
        if counted and self._in_progress >= self._limits.queue:
            return 503, "The service is busy. Try again shortly.", {"Retry-After": "1"}
        return None
