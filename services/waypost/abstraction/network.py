"""The encoder in torch, for training. `freeze` gives the same function as an `Encoder`."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from waypost.abstraction.encoder import Encoder, Stem
from waypost.experience.observations import Observations, ObservationSpec
from waypost.snapshot import Arrays, nest

_GRID_FILTERS = 16
_PATCH_FILTERS, _BLOCK_FILTERS = 16, 32
_WIDTH_BESIDE_IMAGE = 32


class Network(nn.Module):
    """With `norm`, every hidden layer is normalised, as Q-learning without replay needs."""

    def __init__(
        self, spec: ObservationSpec, outputs: int, hidden: int = 256, norm: bool = False
    ) -> None:
        super().__init__()
        self.spec, self.norm = spec, norm
        stems = [Stem(part) for part in spec.parts]
        width = _WIDTH_BESIDE_IMAGE if any(stem.is_image for stem in stems) else hidden
        blank = {name: np.zeros_like(part) for name, part in spec.empty(1).items()}
        self.stems = [_Stem(stem, blank[stem.part.name], width, norm) for stem in stems]
        for index, stem in enumerate(self.stems):
            self.add_module(f"stem{index}", stem)
        self.hidden = nn.Linear(self._joined(blank).shape[1], hidden)
        self.head = nn.Linear(hidden, outputs)

    def standardise(self, sample: Observations) -> None:
        """Centre and scale the inputs by a sample of them. Boolean grids are left as 0 and 1."""
        for stem in self.stems:
            stem.standardise(sample[stem.stem.part.name])

    def _joined(self, observations: Observations) -> Tensor:
        outputs = [stem(observations[stem.stem.part.name]) for stem in self.stems]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=1)

    def features(self, observations: Observations) -> Tensor:
        return _activate(self.hidden(self._joined(observations)), self.norm)

    def forward(self, observations: Observations) -> Tensor:
        """The head is always in float32, even under autocast."""
        features = self.features(observations)
        with torch.autocast(features.device.type, enabled=False):
            return self.head(features.float())

    def freeze(self, outputs: int | None = None) -> Encoder:
        """Keeps only the first `outputs` outputs, if given."""
        head = frozen_layer(self.head.weight[:outputs], self.head.bias[:outputs])
        weights = nest("hidden", frozen_layer(self.hidden.weight, self.hidden.bias)) | nest(
            "head", head
        )
        for index, stem in enumerate(self.stems):
            weights |= stem.freeze(f"stem{index}")
        return Encoder(self.spec, weights, self.norm)


class _Stem(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, stem: Stem, blank: NDArray[Any], width: int, norm: bool) -> None:
        super().__init__()
        self.stem, self.norm = stem, norm
        _, rows, inputs = stem.rows(blank).shape
        self.is_binary_grid = stem.is_grid and stem.part.dtype == "bool"
        self.register_buffer(
            "mean", torch.zeros(blank.shape[1:] if stem.is_grid else (rows, inputs))
        )
        self.register_buffer("scale", torch.ones(inputs))
        filters = _GRID_FILTERS if stem.is_grid else _PATCH_FILTERS if stem.is_image else width
        self.first = nn.Linear(inputs, filters)
        is_picture = stem.is_image and not stem.is_grid
        self.second = nn.Linear(4 * filters, _BLOCK_FILTERS) if is_picture else None

    def standardise(self, sample: NDArray[Any]) -> None:
        if self.is_binary_grid or self.stem.part.categories:
            return
        rows = self.stem.rows(sample).astype(np.float32)
        mean = (sample if self.stem.is_grid else rows).mean(0, dtype=np.float64)
        variance = rows.var(0, dtype=np.float64).mean(0)
        if self.stem.is_image and not self.stem.is_grid:
            variance[:] = variance.mean()
        self.mean.copy_(torch.tensor(mean))
        self.scale.copy_(torch.tensor(np.where(variance > 1e-24, variance, 1) ** -0.5))

    def forward(self, batch: NDArray[Any]) -> Tensor:
        inputs = batch if self.stem.is_grid else self.stem.rows(batch)
        if inputs.dtype == bool:
            inputs = inputs.view(np.uint8)  # Which torch converts much faster.
        x = torch.from_numpy(inputs).to(self.mean.device).to(torch.float32, copy=True)
        if not self.is_binary_grid:
            x -= self.mean
        weight = self.first.weight * self.scale
        if self.stem.is_grid:
            filters = weight.view(len(weight), -1, *self.stem.window)
            x = functional.conv2d(x.permute(0, 3, 1, 2), filters, self.first.bias).permute(
                0, 2, 3, 1
            )
        else:
            x = functional.linear(x, weight, self.first.bias)
        x = _activate(x.flatten(1), self.norm)
        if self.second is None:
            return x
        x = self.second(x.view(-1, self.second.in_features))
        return _activate(x.view(len(batch), -1), self.norm)

    def freeze(self, name: str) -> Arrays:
        mean = self.mean.cpu().numpy()
        mean = self.stem.rows(mean[None])[0] if self.stem.is_grid else mean
        weights = nest(f"{name}.0", frozen_layer(self.first.weight * self.scale, self.first.bias))
        if self.second is not None:
            weights |= nest(f"{name}.1", frozen_layer(self.second.weight, self.second.bias))
        return weights | {f"{name}/mean": mean.copy()}


def _activate(x: Tensor, norm: bool) -> Tensor:
    return functional.relu(functional.layer_norm(x, x.shape[1:]) if norm else x)


def frozen_layer(weight: Tensor, bias: Tensor) -> Arrays:
    return {
        "weight": weight.detach().cpu().numpy().T.copy(),
        "bias": bias.detach().cpu().numpy().copy(),
    }
