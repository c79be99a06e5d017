"""Scores over the Open Inference Protocol, beside MLServer. Both get the same tritonclient calls.

python -m benchmarks.serving.open_inference, once `make bench` has installed MLServer
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tritonclient.grpc as triton
from tritonclient.grpc.aio import InferenceServerClient

from benchmarks.common import print_table
from benchmarks.serving.common import (
    COMPARED,
    callers,
    compare,
    empty_server,
    mlserver,
    model_of,
    pin_servers,
    positions_in_one_region,
)
from testkit.generated import rooms
from testkit.stacks import private_stack, write_map


def arguments(positions):
    given = triton.InferInput("positions", positions.shape, "INT64").set_data_from_numpy(positions)
    return {"inputs": [given], "outputs": [triton.InferRequestedOutput("scores")]}


async def load(address, positions, count):
    async with InferenceServerClient(address) as client:
        return await callers([partial(client.infer, "table", **arguments(positions))] * count)


def rows(model, servers):
    for size, count in [(1, 1), (1, 32), (1000, 1), (1000, 32)]:
        positions = np.array(positions_in_one_region(model, size))
        for _, address in servers[:2]:
            with triton.InferenceServerClient(address) as client:
                scores = client.infer("table", **arguments(positions)).as_numpy("scores")
            np.testing.assert_array_equal(scores.ravel(), model.scores(positions))
        sides = [(process, partial(load, where, positions, count)) for process, where in servers]
        yield size, count, *compare(sides)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = model_of(write_map(folder / "rooms.txt", rooms(8)))
        model.save(folder / "table.waypost")
        np.save(folder / "table.npy", positions_in_one_region(model, 1))
        with (
            private_stack(folder, workers=0) as (stack, client),
            mlserver(folder, "table") as theirs,
            empty_server(folder) as empty,
        ):
            client.import_model("table", model.to_bytes())
            ours = stack.children["inference"].process, stack.addresses()["inference"]
            pin_servers(ours, theirs, empty)
            print_table(["positions", "callers", *COMPARED], rows(model, [ours, theirs, empty]))


if __name__ == "__main__":
    main()
