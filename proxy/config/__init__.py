"""From a TOML file, flags and the environment to the settings that the proxy runs on."""
