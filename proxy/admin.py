"""toolbooth's own routes: health, metrics, the live feed and the page."""

import hmac
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Protocol

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from proxy.config.settings import Settings, digest
from proxy.log.metrics import CONTENT_TYPE
from proxy.relay import access
from proxy.relay.app import Relay
from proxy.relay.errors import RelayError
from transforms.apis import APIS

PREFIX = "/_toolbooth"
_PAGE = Path(__file__).parent / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}
_STALLED_VIEWER_SECONDS = 60


class Views(Protocol):
    """What is drawn from the events of every worker."""

    async def metrics(self) -> bytes: ...

    def events(self, last_id: str) -> AsyncIterator[bytes]: ...


def admin_app(relay: Relay, views: Views) -> Starlette:
    files = {file.name: file for file in _PAGE.iterdir() if file.suffix in _MEDIA_TYPES}

    def file_response(name: str, status: int = 200) -> Response:
        return Response(files[name].read_bytes(), status, _HEADERS, _MEDIA_TYPES[files[name].suffix])

    async def health(_request: Request) -> Response:
        return JSONResponse({"status": "draining"}, 503) if relay.draining else JSONResponse({"status": "ok"})

    async def metrics(request: Request) -> Response:
        settings = relay.shared.settings
        _check(request, settings, settings.metrics_key)
        return Response(await views.metrics(), headers=_HEADERS | {"content-type": CONTENT_TYPE})

    async def events(request: Request) -> Response:
        # It takes as long to import as the rest of Starlette, and most processes never have a viewer.
        from sse_starlette import EventSourceResponse

        _check(request, relay.shared.settings)
        pieces = views.events(request.headers.get("last-event-id", ""))
        return EventSourceResponse(pieces, headers=_HEADERS, sep="\n", send_timeout=_STALLED_VIEWER_SECONDS)

    async def page(request: Request) -> Response:
        try:
            _check(request, relay.shared.settings)
        except RelayError as error:
            if error.code != "invalid_key":
                raise
            # The page holds no data, and it is what asks for the key.
            return file_response("index.html", error.status)
        return file_response("index.html")

    async def asset(request: Request) -> Response:
        name = request.path_params["name"]
        return file_response(name) if name in files and name != "index.html" else Response(status_code=404)

    routes = [
        Route(PREFIX, RedirectResponse(f"{PREFIX[1:]}/")),
        Route(f"{PREFIX}/", page),
        Route(f"{PREFIX}/health", health),
        Route(f"{PREFIX}/metrics", metrics),
        Route(f"{PREFIX}/events", events),
        Route(f"{PREFIX}/{{name}}", asset),
    ]
    return Starlette(routes=routes, exception_handlers={RelayError: _refuse})


def _check(request: Request, settings: Settings, other_key: bytes | None = None) -> None:
    headers = dict(request.scope["headers"])
    if keys := [key for key in (settings.admin_key, other_key) if key]:
        offered = digest(access.bare_key(headers.get(b"authorization", b"")))
        if not sum(hmac.compare_digest(offered, key) for key in keys):
            raise RelayError("invalid_key", "this route needs its key, as Authorization: Bearer KEY")
    elif not (settings.loopback and access.host_is_loopback(headers)):
        raise RelayError("forbidden_origin", "without server.admin_key_env this route answers only on loopback")
    elif (origin := headers.get(b"origin")) and origin.partition(b"://")[2] != headers[b"host"]:
        access.check_origin(settings, origin)


async def _refuse(_request: Request, error: Exception) -> Response:
    assert isinstance(error, RelayError)
    body = error.body(next(iter(APIS.values())))
    return JSONResponse(body, error.status, _HEADERS | {"x-toolbooth-error": error.code})
