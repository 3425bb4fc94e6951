# Codex with a provider of its own, at OPENAI_BASE_URL: `codex.sh CODEX PROMPT`.
set -eu

mkdir -p ~/.codex
cat > ~/.codex/config.toml <<END
model = "scripted"
model_provider = "toolbooth"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false }

[model_providers.toolbooth]
name = "toolbooth"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
END

exec "$1" exec --skip-git-repo-check --sandbox workspace-write "$2"
