"""The `oddmeter` command. Each subcommand imports its machinery when it runs, so `--help` is quick."""

import os
from typing import Any

import click

from oddmeter.cli.backtest import backtest
from oddmeter.cli.check import check
from oddmeter.cli.demo import demo
from oddmeter.cli.explain import explain
from oddmeter.cli.grafana import grafana
from oddmeter.cli.init import init
from oddmeter.cli.rules import rules
from oddmeter.cli.run import run
from oddmeter.errors import OddmeterError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OddmeterError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="oddmeter")
def main() -> None:
    """Anomaly scores worth paging on, for Prometheus and Grafana."""
    # Our matrices are too small to gain from numpy's threads, which spin when cores are short.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


main.add_command(backtest)
main.add_command(check)
main.add_command(demo)
main.add_command(explain)
main.add_command(grafana)
main.add_command(init)
main.add_command(rules)
main.add_command(run)
