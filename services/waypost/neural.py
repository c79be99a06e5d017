"""What every torch learner needs: a device, seeded weights, and a loop that can be resumed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from llvmlite.binding import get_host_cpu_features

from waypost.errors import InvalidInput
from waypost.run import Run
from waypost.snapshot import Arrays, Snapshot, nest, unnest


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


class Trainer:
    """A network and its optimiser, and the loop that checkpoints them."""

    def __init__(self, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self._network, self._optimiser = network, optimiser

    def descend(self, loss: torch.Tensor, rate: float) -> None:
        for group in self._optimiser.param_groups:
            group["lr"] = rate
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()

    def rounds(
        self,
        run: Run,
        total: int = sys.maxsize,
        save: Callable[[], Snapshot] = Snapshot,
        load: Callable[[Snapshot], None] = lambda _: None,
    ) -> Iterator[int]:
        """Count the rounds on from `run`'s checkpoint, and offer a new one after each.

        `save` and `load` carry what the caller needs beside weights, moments and torch's generator.
        """
        first = 0
        if (saved := run.resume()) is not None:
            self._restore(saved.arrays)
            load(Snapshot(saved.meta, unnest("caller", saved.arrays)))
            first = saved.meta["rounds"]
        for done in range(first, total):
            yield done
            run.checkpoint(partial(self._snapshot, done + 1, save))

    def _snapshot(self, rounds: int, save: Callable[[], Snapshot]) -> Snapshot:
        tensors = {f"weights/{name}": value for name, value in self._network.state_dict().items()}
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"moments/{index}/{name}": value for name, value in state.items()}
        tensors["generator"] = torch.get_rng_state()
        arrays = {name: value.cpu().numpy().copy() for name, value in tensors.items()}
        own = save()
        return Snapshot(own.meta | {"rounds": rounds}, arrays | nest("caller", own.arrays))

    def _restore(self, arrays: Arrays) -> None:
        weights = unnest("weights", arrays)
        self._network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in unnest("moments", arrays).items():
            index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = torch.tensor(value)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        torch.set_rng_state(torch.tensor(arrays["generator"]))
