"""The benchmarks of speed, each in a process of its own so that its memory is its own."""

import argparse
import subprocess
import sys

TAKE_DATA = ("detectors", "commands")
NAMES = (*TAKE_DATA, "formats", "metro", "requests", "lists", "annotations", "panel", "crashes")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", help="the folder of public data sets; without it, only simulated data is used")
parser.add_argument("names", nargs="*", help=f"some of {', '.join(NAMES)}; default: all")
given = parser.parse_args()
failed = []
for name in given.names or NAMES:
    print(f"\n== {name}", flush=True)
    data = [given.data] if given.data and name in TAKE_DATA else []
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *data], check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
