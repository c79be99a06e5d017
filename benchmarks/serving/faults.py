"""Train and query while `kill -9` hits workers, each service and Redis; then audit everything.

python -m benchmarks.serving.faults [--jobs 10] [--kills 50] [--seed 0]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.common import print_table
from testkit.faults import run
from waypost.server.logs import configure_logs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    configure_logs("faults", "error")
    with tempfile.TemporaryDirectory() as folder:
        counts = run(Path(folder), **vars(parser.parse_args()))
    counts["wrong replies"] += 0
    print_table(["what", "count"], sorted(counts.items()))


if __name__ == "__main__":
    main()
