#!/bin/sh
# Installs LiteLLM and Portkey into .peers/, where `make bench` finds them. Needs Python, Node and 1 GB of disk.
set -eu
cd "$(dirname "$0")/.."
mkdir -p .peers/portkey
echo '*' >.peers/.gitignore

"${PYTHON:-python3}" -m venv .peers/litellm
.peers/litellm/bin/pip install -q 'litellm[proxy]==1.108.22'

# With newer releases of Hono, Portkey answers every stream with a 500.
cat >.peers/portkey/package.json <<'JSON'
{
  "private": true,
  "dependencies": { "@portkey-ai/gateway": "1.15.2" },
  "overrides": { "hono": "4.9.7", "@hono/node-server": "1.13.5", "@hono/node-ws": "1.2.0" }
}
JSON
npm install --prefix .peers/portkey --ignore-scripts --no-audit --no-fund
