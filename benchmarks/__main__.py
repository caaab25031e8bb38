"""The benchmarks of speed, each in a process of its own so that its memory is its own."""

import argparse
import subprocess
import sys

TAKE_DATA = ("detectors", "commands")
RUNS = (
    *TAKE_DATA,
    *("formats", "metro", "metro --cells 24725 --workers 0", "requests --verdicts 5000", "requests"),
    *("requests --cells 24725", "growth", "lists", "annotations", "panel", "crashes"),
)
NAMES = tuple(dict.fromkeys(run.split()[0] for run in RUNS))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", help="the folder of public data sets; without it, only simulated data is used")
parser.add_argument("names", nargs="*", help=f"some of {', '.join(NAMES)}; default: all")
given = parser.parse_args()
failed = []
if unknown := set(given.names).difference(NAMES):
    parser.error(f"no benchmark is called {min(unknown)}")
for run in RUNS:
    name, *options = run.split()
    if name in (given.names or NAMES):
        print(f"\n== {run}", flush=True)
        options += [given.data] if given.data and name in TAKE_DATA else []
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=False).returncode:
            failed.append(run)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
