"""A network namespace with only loopback. Portkey listens on every interface, and a peer may call home."""

import os
import subprocess
import sys

import psutil

_UNSHARE = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"',
    "sh",
]


def is_isolated() -> bool:
    return [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]


def isolate() -> None:
    """Starts this command again inside one. Returns if it is in one already, or the system allows none."""
    if is_isolated():
        return
    try:
        subprocess.run([*_UNSHARE, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        return
    os.execvp(_UNSHARE[0], [*_UNSHARE, sys.executable, *sys.orig_argv[1:]])
