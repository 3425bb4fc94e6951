"""How each proxy under test is started. `{port}`, `{upstream}`, `{folder}` and `{config}` are filled in."""

import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

PEERS = Path(__file__).parent.parent / ".peers"
DENY_RULE = """
[[rules]]
name = "no-env-files"
deny = [{ tool = "read_*", arg = "path", regex = '[.]env$' }]
"""


@dataclass(frozen=True)
class Target:
    name: str
    command: list[str]
    config: str = ""
    config_name: str = "config"
    headers: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    logs_calls: bool = False


def toolbooth(name: str = "toolbooth", config: str = "", *flags: str) -> Target:
    command = [str(Path(sys.executable).with_name("toolbooth")), "serve", "--port", "{port}", "--tool-choice", "auto"]
    command += ["--log-file", "{folder}/log.jsonl", "--config", "{config}", *flags]
    if "[[upstreams]]" not in config:
        command += ["--upstream", "http://{upstream}/v1"]
    return Target(name, command, config, logs_calls=True)


# Tuned in its favour: bodies stay in memory, and no connection is ever retired.
NGINX = Target(
    "nginx",
    [shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", "{config}"],
    """
daemon off;
master_process off;
# The namespace has no other user to give the temporary folder to.
user root;
pid {folder}/pid;
error_log stderr crit;
events { worker_connections 8192; }
http {
    access_log {folder}/access.log;
    client_body_temp_path {folder}/temp;
    proxy_temp_path {folder}/temp;
    fastcgi_temp_path {folder}/temp;
    uwsgi_temp_path {folder}/temp;
    scgi_temp_path {folder}/temp;
    client_body_buffer_size 1m;
    keepalive_requests 10000000;
    upstream model { server {upstream}; keepalive 128; keepalive_requests 10000000; }
    server {
        listen 127.0.0.1:{port} backlog=4096;
        location / {
            proxy_pass http://model;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
        }
    }
}
""",
)

PORTKEY_PACKAGE = PEERS / "portkey/node_modules/@portkey-ai/gateway"
PORTKEY = Target(
    "Portkey",
    ["node", str(PORTKEY_PACKAGE / "build/start-server.js"), "--port={port}", "--headless"],
    headers={"x-portkey-provider": "openai", "x-portkey-custom-host": "http://{upstream}/v1"},
)

_LITELLM_KEY = "sk-" + "benchmark" * 5
LITELLM = Target(
    "LiteLLM",
    [str(PEERS / "litellm/bin/litellm"), "--config", "{config}", "--host", "127.0.0.1", "--port", "{port}"],
    """
model_list:
  - model_name: "*"
    litellm_params: { model: "openai/*", api_base: "http://{upstream}/v1", api_key: unused }
general_settings: { master_key: os.environ/MASTER_KEY }
""",
    config_name="config.yaml",
    headers={"authorization": f"Bearer {_LITELLM_KEY}"},
    env={"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MASTER_KEY": _LITELLM_KEY},
)
