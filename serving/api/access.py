"""Checks each request's key and size before its body is read, and sheds load."""

import hmac
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving.api.bodies import MAX_BODY_BYTES
from serving.api.metrics import Metrics
from serving.files import locked, replacing

KEY_FILE = Path("release/api-key")
SITE_PATHS = ("/v1/events", "/v1/recommend", "/v1/similar", "/v1/rank")
MAX_REQUESTS = 512
_TOO_LARGE = f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send it in several calls."


class Keys(NamedTuple):
    full: str
    site: str = ""  # for `SITE_PATHS` alone; empty if there is none


def read_keys(root: Path) -> Keys:
    """Read the API keys from the environment.

    Without a full key there, it is the one in the root, which is created on first use.
    """
    full, site = (os.environ.get(f"NEWSSTAND_{kind}_KEY", "").strip() for kind in ("API", "SITE"))
    path = root / KEY_FILE
    if not full:
        with locked(path.with_suffix(".lock"), "another replica's start"):
            if not path.exists() or not path.read_text().strip():
                with replacing(path) as temporary:
                    temporary.touch(0o600)
                    temporary.write_text(secrets.token_urlsafe(32) + "\n")
    return Keys(full or path.read_text().strip(), site)


class AccessControl:
    """ASGI middleware for the `/v1` calls. It also times them."""

    def __init__(self, app: ASGIApp, keys: Keys, metrics: Metrics) -> None:
        self.app, self.keys, self.metrics = app, keys, metrics
        self._in_progress = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1"):
            await self.app(scope, receive, send)
            return
        started, status, received = time.perf_counter(), 500, 0

        async def limited_receive() -> Message:
            """Receive the next part of the body, and raise 413 once it is over the limit."""
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def noting_send(message: Message) -> None:
            """Send a part of the response, and remember its status for the metrics."""
            nonlocal status
            status = message.get("status", status)
            await send(message)

        headers = dict(scope["headers"])
        # Every body is JSON, whatever `curl -d` calls it.
        scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
        app = self._refusal(scope["path"], headers) or self.app
        self._in_progress += 1
        try:
            await app(scope, limited_receive, noting_send)
        finally:
            self._in_progress -= 1
            path = scope["route"].path if "route" in scope else "other"
            self.metrics.requests.labels(path, status).observe(time.perf_counter() - started)

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> JSONResponse | None:
        """The error response for a wrong key, an oversized body or overload; None if allowed."""
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        is_full, is_site = (
            bool(own) and hmac.compare_digest(key, own.encode()) for own in self.keys
        )
        if not (is_full or is_site):
            message = (
                "Authorization: the key is missing or wrong. Send `Authorization: Bearer KEY`."
            )
            return error_response(message, 401)
        if not is_full and path not in SITE_PATHS:
            return error_response(
                "Authorization: the site key cannot do this. Use the API key.", 403
            )
        with suppress(ValueError):
            if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
                return error_response(_TOO_LARGE, 413)
        if self._in_progress >= MAX_REQUESTS:
            return error_response("The service is overloaded. Try again in a second.", 429)
        return None


def error_response(message: str, status: int) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        429: {"Retry-After": "1"},
        503: {"Retry-After": "1"},
    }
    # A message may quote the request, and JSON allows text that UTF-8 cannot hold.
    return JSONResponse(
        {"error": message.encode(errors="replace").decode()}, status, headers.get(status)
    )
