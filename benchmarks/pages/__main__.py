"""python -m benchmarks.pages [fleets] [rules] [shop]"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.accuracy.corpus import SHARED
from benchmarks.pages import peers
from benchmarks.speed.service.rig import prometheus

FLEETS = [("wsd", "12d", 1), ("wsd", "12d", 2), ("wsd", "12d", 3), ("vms", "14d", 1)]
SHOP_SEEDS = range(1, 6)


def run(*command: object, check: bool = True) -> str:
    arguments = [sys.executable, *map(str, command)]
    return subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=check).stdout


def fleets(folder: Path) -> None:
    print("| Set | Seed | Other pages a week | Grave faults paged | Collapse paged | Incidents a week |")
    print("|---|---|---|---|---|---|")
    series, pages = folder / "in.csv", folder / "pages.json"
    for name, history, seed in FLEETS:
        case = SHARED / "corpus" / f"{name}.npz", seed
        run(SHARED / "pager.py", "export", *case, series)
        run("-m", "oddmeter", "backtest", "--input", series, "--history", history, "--json", pages)
        found = json.loads(run(SHARED / "pager.py", "judge", *case, pages))
        incidents = json.loads(pages.read_text())["bar"]["incidents_per_week"]
        print(
            f"| {name} | {seed} | {found['pages_per_week']} | {found['paged']} of {found['faults']} "
            f"| {'yes' if found['collapse_paged'] else 'no'} | {incidents:.0f} |",
            flush=True,
        )


def rules(_folder: Path) -> None:
    print("| Rule | Set | Seed | Other pages a week | Grave faults paged | Collapse paged |")
    print("|---|---|---|---|---|---|")
    for rule in peers.RULES:
        for name, _, seed in FLEETS:
            found = peers.figures(rule, name, seed)
            print(
                f"| {rule} | {name} | {seed} | {found['pages_per_week']} "
                f"| {found['paged']} of {found['faults']} | {'yes' if found['collapse_paged'] else 'no'} |",
                flush=True,
            )


def shop(folder: Path) -> None:
    print("| Seed | Verdict | Seconds for `init` and `backtest` |\n|---|---|---|")
    truth, config, pages = folder / "truth.json", folder / "oddmeter.yaml", folder / "pages.json"
    for seed in SHOP_SEEDS:
        with prometheus() as server:
            end = run(SHARED / "shop.py", "load", server.url, seed, truth).strip()
            began = time.monotonic()
            config.write_text(run("-m", "oddmeter", "init", "--url", server.url, "--at", end))
            run(
                "-m",
                "oddmeter",
                "backtest",
                "--config",
                config,
                "--duration",
                "14d",
                "--end",
                end,
                "--json",
                pages,
            )
            seconds = time.monotonic() - began
        verdict = "; ".join(
            reversed(run(SHARED / "shop.py", "judge", truth, pages, check=False).splitlines())
        )
        print(f"| {seed} | {verdict} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    parts = {"fleets": fleets, "rules": rules, "shop": shop}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as directory:
            parts[part](Path(directory))
        print()
