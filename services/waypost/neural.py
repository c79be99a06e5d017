"""What every torch learner needs: a device, seeded weights, and state that a snapshot can hold."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from llvmlite.binding import get_host_cpu_features

from waypost.errors import InvalidInput
from waypost.snapshot import Arrays, nest, unnest


def choose_device(setting: str, *, gpu_pays: bool) -> torch.device:
    """Resolve a `device` setting. `auto` takes a GPU only where the learner says that it pays."""
    if setting == "auto":
        setting = "cuda" if gpu_pays and torch.cuda.is_available() else "cpu"
    if setting == "cuda" and not torch.cuda.is_available():
        raise InvalidInput("BAD_SETTING", "device is 'cuda', but torch finds no GPU here")
    return torch.device(setting)


def bfloat16_pays(device: torch.device) -> bool:
    """Where a processor has bfloat16 it halves the time. Elsewhere it would be emulated."""
    return device.type == "cpu" and get_host_cpu_features().get("avx512bf16", False)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator and use one thread, then give the caller's state back.

    These networks are too small to gain from threads, and one thread makes a run repeatable.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def weights_of(network: torch.nn.Module) -> Arrays:
    """A copy of the network's parameters and buffers."""
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_weights(network: torch.nn.Module, weights: Arrays) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def training_state(network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> Arrays:
    """Weights, optimiser moments and torch's CPU generator: all that resuming needs of torch."""
    moments = {
        f"{index}/{name}": value.cpu().numpy().copy()
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }
    generator = {"generator": torch.get_rng_state().numpy()}
    return nest("weights", weights_of(network)) | nest("moments", moments) | generator


def load_training_state(
    network: torch.nn.Module, optimiser: torch.optim.Optimizer, arrays: Arrays
) -> None:
    load_weights(network, unnest("weights", arrays))
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in unnest("moments", arrays).items():
        index, name = key.split("/")
        moments.setdefault(int(index), {})[name] = torch.tensor(value)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    torch.set_rng_state(torch.tensor(arrays["generator"]))
