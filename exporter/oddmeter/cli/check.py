"""`oddmeter check`."""

from pathlib import Path

import click

from oddmeter.cli.options import config_option


@click.command()
@config_option(required=True, help="The configuration file.")
@click.option("--live", is_flag=True, help="Also run each query, and estimate series, memory and load.")
def check(config: Path, live: bool) -> None:
    """Validate a configuration file."""
    from oddmeter.config.load import load_config
    from oddmeter.wording import printable

    loaded = load_config(config)
    count = len(loaded.watches)
    click.echo(f"{config} is valid, with {count} watch{'es' * (count > 1)}.")
    if live:
        from oddmeter.sizing.report import report

        for paragraph in report(loaded):
            click.echo(f"\n{paragraph}")
        return
    for watch in loaded.watches:
        for feature, error in watch.parse_errors.items():
            which = f"{watch.name}: {feature}" if watch.queries else watch.name
            click.echo(
                printable(
                    f"warning: {which}: only the server can judge this query, and --live asks it: {error}"
                ),
                err=True,
            )
