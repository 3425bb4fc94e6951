"""`toolbooth check`."""

import click
import msgspec

from proxy.commands.options import load
from proxy.config.source import Source


@click.command()
@click.argument("file")
@click.option("--no-env", is_flag=True, help="Do not require the variables that hold keys to be set.")
@click.option("--print", "show", is_flag=True, help="Print the config as it was understood, as JSON, with defaults.")
def check(file: str, no_env: bool, show: bool) -> None:
    """Validate a config file. Exits 0, or 2 with the key or line, the cause and the likely fix."""
    config = load(Source(file), with_env=not no_env)[1].config
    if show:
        click.echo(msgspec.json.format(msgspec.json.encode(config)))
        return
    tables = {"upstream": config.upstreams, "client": config.clients, "rule": config.rules}
    click.echo("OK: " + ", ".join(f"{len(rows)} {name}{'s' * (len(rows) != 1)}" for name, rows in tables.items()))
