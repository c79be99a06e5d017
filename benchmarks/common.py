"""What the benchmarks share: timing, peak memory and tables."""

import resource
import time
from pathlib import Path

OUT = Path(__file__).parent / "out"


def output(name):
    """The path for a file that a benchmark writes."""
    OUT.mkdir(exist_ok=True)
    return OUT / name


def cpu_timed(work):
    """Run `work` once. Returns its result and the CPU seconds that it took."""
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def best_of(repeats, work):
    """The fewest CPU seconds that `work` takes in `repeats` runs."""
    return min(cpu_timed(work)[1] for _ in range(repeats))


def peak_megabytes():
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is known."""
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
