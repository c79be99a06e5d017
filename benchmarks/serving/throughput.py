"""Requests per CPU-second of the server, beside MLServer. Ours runs as shipped, with metrics on.

python -m benchmarks.serving.throughput, once `make bench` has installed MLServer
"""

import tempfile
from functools import partial
from pathlib import Path

import grpc
import numpy as np

import waypost
from benchmarks.common import print_table
from benchmarks.learning.image_worlds import Hanoi
from benchmarks.serving.common import (
    COMPARED,
    callers,
    compare,
    empty_server,
    mlserver,
    pin_servers,
)
from testkit.generated import rooms
from testkit.stacks import private_stack, write_map
from waypost_client.tensors import to_inputs
from waypost_v1.inference_pb2 import ScoreRequest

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


async def load(address, method, request, count):
    """Callers that send ready-made bytes."""

    def caller(channel):
        if "Stream" not in method:
            return partial(channel.unary_unary(method), request)
        stream = channel.stream_stream(method)()

        async def exchange():
            await stream.write(request)
            assert await stream.read()

        return exchange

    async with grpc.aio.insecure_channel(address) as channel:
        return await callers([caller(channel) for _ in range(count)])


def rows(folder, inputs, ours, theirs, empty):
    cases = [
        ("scores, unary", "table", "Score", "table", "ModelInfer"),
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
        for count in (1, 32):
            loads = [(process, partial(load, *rest, count)) for process, *rest in sides]
            yield title, count, *compare(loads)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = write_models(folder)
        with (
            private_stack(folder, workers=0) as (stack, client),
            mlserver(folder, "table", "torch", "wrapped") as theirs,
            empty_server(folder) as empty,
        ):
            for model, batch in inputs.items():
                client.import_model(model, (folder / f"{model}.waypost").read_bytes())
                client.locate(f"{model}@1", batch)
            ours = stack.children["inference"].process, stack.addresses()["inference"]
            pin_servers(ours, theirs, empty)
            print_table(["work", "callers", *COMPARED], rows(folder, inputs, ours, theirs, empty))


if __name__ == "__main__":
    main()
