"""Which other proxies can be measured here, and their versions."""

import json
import subprocess
import sys
from pathlib import Path

from bench.isolation import is_isolated
from bench.targets import LITELLM, NGINX, PEERS, PORTKEY, PORTKEY_PACKAGE, Target


def nginx_version() -> str:
    try:
        return subprocess.run([NGINX.command[0], "-v"], capture_output=True, text=True).stderr.split("/")[1].split()[0]
    except FileNotFoundError:
        raise SystemExit("nginx is what the others are measured against: install it (apt install nginx)") from None


def gateways() -> list[tuple[Target, str]]:
    found = []
    if (package := PORTKEY_PACKAGE / "package.json").exists():
        found.append((PORTKEY, json.loads(package.read_text())["version"]))
    if Path(LITELLM.command[0]).exists():
        [folder] = PEERS.glob("litellm/lib/*/site-packages/litellm-*.dist-info")
        found.append((LITELLM, folder.stem.removeprefix("litellm-")))
    if not found:
        print("LiteLLM and Portkey are left out: bench/install-peers.sh installs them", file=sys.stderr)
    elif not is_isolated():
        print("LiteLLM and Portkey are left out: `unshare --map-root-user --net` or `ip` fails here", file=sys.stderr)
        return []
    return found
