"""What a request's path means, however it is spelt."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

from transforms.apis import APIS, Api

# Collections whose members have `messages` or `responses` of their own.
_OWNERS = frozenset(("threads", "conversations", "sessions", "completions", "chats", "agents"))
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")
_VERSION = re.compile(r"/v1(?=/|$)")


@dataclass(frozen=True, slots=True)
class Route:
    # As it was sent, and as it is compared: decoded, in lower case, with no empty segments.
    path: str
    plain: str
    # The API that a POST here speaks.
    api: Api | None
    # The API whose resources it is among, as with /responses/ID.
    near: Api | None
    has_dot_segment: bool

    def on(self, base_path: str) -> str:
        if not base_path:
            return self.path
        version = _VERSION.match(self.path)
        return base_path + self.path[version.end() if version else 0 :]


@lru_cache(maxsize=256)
def route_of(raw_path: bytes) -> Route:
    path = raw_path.decode("latin-1")
    decoded = unquote(path)
    segments = [name for segment in decoded.lower().split("/") if (name := segment.partition(";")[0].strip())]
    plain = "/" + "/".join(segments)
    api = next((api for api in APIS.values() if plain.endswith(api.path)), None)
    if api is not None:
        before = segments[: -api.path.count("/")]
        if len(before) >= 2 and before[-2] in _OWNERS and before[-1] != "v1":
            api = None
    # Only at the top: OpenAI's /threads/ID/messages/ID must not take its key to Anthropic.
    top = plain.split("/v1/", 1)[-1].lstrip("/")
    near = next((one for one in APIS.values() if f"/{top}/".startswith(f"{one.path}/")), None)
    return Route(path, plain, api, near, bool(_DOT_SEGMENT.search(decoded)) or not path.startswith("/"))


def likely_apis(route: Route, headers: dict[bytes, bytes]) -> list[Api]:
    """The APIs that an uninspected request could belong to. They choose its upstream and its error body."""
    if route.near is not None:
        return [route.near]
    apis = list(APIS.values())
    vendor = next((api for api in apis if api.telltale_header in headers), apis[0]).vendor
    return [api for api in apis if api.vendor == vendor]
