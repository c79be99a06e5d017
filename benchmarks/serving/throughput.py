"""Requests per CPU-second of the server, beside MLServer. Ours runs as shipped, with metrics on.

python -m benchmarks.serving.throughput, once `make bench` has installed MLServer
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import psutil
import uvloop

import waypost
from benchmarks.common import print_table
from benchmarks.learning.image_worlds import Hanoi
from testkit.generated import rooms
from testkit.stacks import private_stack, write_map
from waypost.stack.running import free_ports
from waypost_client.tensors import to_inputs
from waypost_v1.inference_pb2 import ScoreRequest

ROOT = Path(__file__).parents[2]
SECONDS, ROUNDS = 0.6, 7
OURS, THEIRS = "/waypost.v1.InferenceService/", "/inference.GRPCInferenceService/"


def write_models(folder):
    """Each model's file, and one input for it."""
    table = waypost.train(write_map(folder / "rooms.txt", rooms(8)), destinations=16)
    images = waypost.train(Hanoi(), keep="control", transitions=5000, updates=300)
    observation, _ = Hanoi().reset(seed=0)
    inputs = {"table": np.array([[3, 4]]), "images": observation[None]}
    for name, model in {"table": table, "images": images}.items():
        model.save(folder / f"{name}.waypost")
        np.save(folder / f"{name}.npy", inputs[name])
    return inputs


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
def peer_servers(folder):
    """MLServer, and a server that does no work."""
    port, http_port, empty_port = free_ports(3)
    peer = ROOT / ".venv-mlserver" / "bin" / "python", "-m", "benchmarks.serving.mlserver_peer"
    empty = sys.executable, "-m", "benchmarks.serving.empty_server"
    with (
        listening(port, folder, *peer, folder, port, http_port) as theirs,
        listening(empty_port, folder, *empty, empty_port) as ceiling,
    ):
        time.sleep(8)  # MLServer listens before its models have loaded.
        yield theirs, ceiling


async def load(address, method, request, callers):
    """Closed-loop callers that send ready-made bytes. Gives each request's seconds."""
    latencies = []

    async def caller(channel, until):
        stream = channel.stream_stream(method)() if "Stream" in method else None
        call = channel.unary_unary(method)
        while (start := time.perf_counter()) < until:
            if stream:
                await stream.write(request)
                assert await stream.read()
            else:
                await call(request)
            latencies.append(time.perf_counter() - start)

    async with grpc.aio.insecure_channel(address) as channel:
        until = time.perf_counter() + SECONDS
        await asyncio.gather(*(caller(channel, until) for _ in range(callers)))
    return latencies


def measure(process, *arguments):
    """Requests per CPU-second of `process`, and the median milliseconds."""
    server = psutil.Process(process.pid)
    before = sum(server.cpu_times()[:2])
    latencies = uvloop.run(load(*arguments))
    return len(latencies) / (sum(server.cpu_times()[:2]) - before), 1e3 * np.median(latencies)


def pin(process, core):
    for thread in psutil.Process(process.pid).threads():
        os.sched_setaffinity(thread.id, {core})


def rows(folder, inputs, ours, theirs, empty):
    cases = [
        ("scores, unary", "table", "Score", "table", "ModelInfer"),
        ("scores, streamed; the peer unary", "table", "StreamScores", "table", "ModelInfer"),
        ("scores, both streamed", "table", "StreamScores", "table", "ModelStreamInfer"),
        ("states from images; the peer in torch", "images", "Locate", "torch", "ModelInfer"),
        ("the same; the peer runs our encoder", "images", "Locate", "wrapped", "ModelInfer"),
    ]
    for title, name, our_method, their_name, their_method in cases:
        # These three requests have the same fields.
        request = ScoreRequest(
            model=f"{name}@1", inputs=to_inputs(inputs[name])
        ).SerializeToString()
        sides = [
            (*ours, OURS + our_method, request),
            (*theirs, THEIRS + their_method, (folder / f"{their_name}.request").read_bytes()),
            (*empty, OURS + our_method, request),
        ]
        for callers in (1, 32):
            runs = [[measure(*side, callers) for side in sides] for _ in range(ROUNDS)]
            (we, our_ms), (they, their_ms), (most, _) = np.median(runs, axis=0)
            figures = f"{we:,.0f}", f"{they:,.0f}", f"{we / they:.1f}×", f"{most / they:.1f}×"
            yield title, callers, *figures, f"{our_ms:.2f} / {their_ms:.2f}"


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = write_models(folder)
        with private_stack(folder, workers=0) as (stack, client), peer_servers(folder) as others:
            for model, batch in inputs.items():
                client.import_model(model, (folder / f"{model}.waypost").read_bytes())
                client.locate(f"{model}@1", batch)
            ours = stack.children["inference"].process, stack.addresses()["inference"]
            first, *_, last = sorted(os.sched_getaffinity(0))
            for process, _ in (ours, *others):
                pin(process, first)
            pin(psutil.Process(), last)
            header = ["work", "callers", "Waypost", "MLServer", "ratio", "ceiling", "median ms"]
            print_table(header, rows(folder, inputs, ours, *others))


if __name__ == "__main__":
    main()
