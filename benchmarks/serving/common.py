"""What the serving benchmarks share: a model of a map, and other servers to measure beside ours."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import psutil
import uvloop

import waypost
from waypost.stack.running import free_ports

ROOT = Path(__file__).parents[2]
COMPARED = ["Waypost", "MLServer", "ratio", "ceiling", "median ms"]

_SECONDS, _ROUNDS = 0.5, 5


def model_of(path):
    """Open a model, or train one on a map. Plans do not depend on how exact its scores are."""
    return waypost.load(path) if path.suffix == ".waypost" else waypost.train(path, destinations=8)


def positions_in_one_region(model, count):
    regions = model.graph.regions
    states = np.flatnonzero(regions == np.bincount(regions).argmax())
    return model.positions(np.random.default_rng(0).choice(states, count)).tolist()


@contextmanager
def listening(port, folder, *command):
    """Another server's process and address."""
    env = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": (folder / f"{port}.log").open("w")}
    with subprocess.Popen(list(map(str, command)), cwd=folder, env=env, **quiet) as process:
        try:
            with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
                grpc.channel_ready_future(channel).result(120)
            yield process, f"127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def mlserver(folder, *models):
    port, http_port = free_ports(2)
    peer = ROOT / ".venv-mlserver" / "bin" / "python", "-m", "benchmarks.serving.mlserver_peer"
    with listening(port, folder, *peer, folder, port, http_port, *models) as server:
        time.sleep(8)  # It listens before its models have loaded.
        yield server


def empty_server(folder):
    (port,) = free_ports(1)
    return listening(port, folder, sys.executable, "-m", "benchmarks.serving.empty_server", port)


def pin_servers(*servers):
    """Give the servers one core, and this process another."""
    first, *_, last = sorted(os.sched_getaffinity(0))
    for pid, core in [*((process.pid, first) for process, _ in servers), (os.getpid(), last)]:
        for thread in psutil.Process(pid).threads():
            os.sched_setaffinity(thread.id, {core})


def measure(process, load):
    """Requests per CPU-second of `process`, and the median milliseconds. `load` gives seconds."""
    server = psutil.Process(process.pid)
    before = sum(server.cpu_times()[:2])
    latencies = uvloop.run(load)
    return len(latencies) / (sum(server.cpu_times()[:2]) - before), 1e3 * np.median(latencies)


async def closed_loop(call, until):
    """Call again as soon as each reply comes. Gives each call's seconds."""
    latencies = []
    while (start := time.perf_counter()) < until:
        await call()
        latencies.append(time.perf_counter() - start)
    return latencies


async def callers(calls):
    until = time.perf_counter() + _SECONDS
    return np.concatenate(await asyncio.gather(*(closed_loop(call, until) for call in calls)))


def compare(sides):
    """The columns of `COMPARED`, for Waypost, MLServer and the empty server, measured in turn."""
    runs = [[measure(process, load()) for process, load in sides] for _ in range(_ROUNDS)]
    (we, our_ms), (they, their_ms), (most, _) = np.median(runs, axis=0)
    ratios = f"{we / they:.1f}×", f"{most / they:.1f}×"
    return f"{we:,.0f}", f"{they:,.0f}", *ratios, f"{our_ms:.2f} / {their_ms:.2f}"
