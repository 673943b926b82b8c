"""`oddmeter run`."""

import logging
import os
import re
import signal
from pathlib import Path

import click

from oddmeter.cli.options import PATH, config_option, from_environment


def _address(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, int]:
    found = re.fullmatch(r"\[?(.*?)\]?:([0-9]{1,5})", text)
    if not found or int(found[2]) > 65535:
        raise click.BadParameter("write it as HOST:PORT, or as :PORT for every interface")
    return found[1], int(found[2])


def _ordinal(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if found := re.fullmatch(r"(?:.+-)?([0-9]+)", text):
        return int(found[1])
    raise click.BadParameter("give a number from 0, or a name that ends in one, such as oddmeter-2")


def _urls(text: str | None, shards: int) -> list[str]:
    if not text:
        return []
    urls = [text.replace("{shard}", str(n)) for n in range(shards)] if "{shard}" in text else text.split(",")
    if len(set(urls)) != shards or not all(
        re.fullmatch(r"https?://[\w.:\[\]-]+(/\S*)?", url) for url in urls
    ):
        raise click.BadParameter(
            f"give the addresses of all {shards} shards in order, with commas between, "
            "or a pattern such as http://oddmeter-{shard}.oddmeter:9740",
            param_hint="--shard-urls",
        )
    return urls


@click.command()
@config_option(required=True, help="The configuration file. It is reloaded when it changes, and on SIGHUP.")
@from_environment(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:9740",
    callback=_address,
    envvar="ODDMETER_LISTEN",
    help="Where to serve /metrics and the web app.",
)
@from_environment(
    "--storage",
    type=PATH,
    envvar="ODDMETER_STORAGE",
    help="The directory for models and state, in place of storage.path.",
)
@from_environment(
    "--shard",
    metavar="INDEX",
    callback=_ordinal,
    envvar="ODDMETER_SHARD",
    help="Which shard this is, from 0. A StatefulSet's pod name, such as oddmeter-2, will do.",
)
@from_environment(
    "--shards",
    type=click.IntRange(min=1),
    default=1,
    envvar="ODDMETER_SHARDS",
    help="How many shards share the watches.",
)
@from_environment(
    "--shard-urls",
    metavar="URLS",
    envvar="ODDMETER_SHARD_URLS",
    help="Where the shards find each other, to page as one: a list with commas, or a URL with {shard} in it.",
)
def run(
    config: Path,
    listen: tuple[str, int],
    storage: Path | None,
    shard: int | None,
    shards: int,
    shard_urls: str | None,
) -> None:
    """Score the watches continuously, and publish the scores and the alerts."""
    if shard is None and shards > 1:
        raise click.UsageError(f"--shards {shards} needs --shard, to say which of them this is")
    if shard and shard >= shards:
        raise click.UsageError(f"shard {shard} needs --shards {shard + 1} or more; the first shard is 0")
    urls = _urls(shard_urls, shards)

    # During these slow imports SIGHUP would end the process, and in a container SIGTERM would be lost.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    from oddmeter.service.serve import serve
    from oddmeter.service.tasks import Shard

    serve(config, listen, Shard(shard or 0, shards), storage, urls)
    logging.shutdown()
    os._exit(0)  # a normal exit would wait for any query that hangs
