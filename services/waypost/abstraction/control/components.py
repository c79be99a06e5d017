"""Each frame in a few numbers, which the decoder draws at a fraction of the cost of pixels."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from waypost.abstraction.encoder import Stem
from waypost.experience.transitions import Transitions
from waypost.run import Run

_COMPONENTS = 128
_CHUNK = 256


def principal_components(steps: Transitions, sample: NDArray[np.int64], run: Run) -> Tensor:
    """frames × components, along the principal axes of the frames in `sample`.

    They are half whitened, so that a small lamp counts beside a large body, yet noise does not.
    """
    run.report("preparing", 0, steps.frame_count)
    parts = _flat(steps, sample)
    stems = map(Stem, steps.spec.parts)
    scales = torch.cat([_scales(stem, part) for stem, part in zip(stems, parts, strict=True)])
    points = torch.cat(parts, dim=1)
    mean = points.mean(0)
    points.sub_(mean).mul_(scales)
    _, sizes, axes = torch.svd_lowrank(points, min(_COMPONENTS, *points.shape), niter=1)
    axes = axes / (sizes + 1e-3 * sizes[0] + 1e-12).sqrt()
    axes *= scales[:, None] / ((points @ axes).std() + 1e-12)

    components = torch.empty(steps.frame_count, axes.shape[1], dtype=torch.float16)
    for start in range(0, steps.frame_count, _CHUNK):
        run.report("preparing", start, steps.frame_count)
        chunk = slice(start, start + _CHUNK)
        components[chunk] = torch.cat(_flat(steps, chunk), dim=1).sub_(mean) @ axes
    return components


def _flat(steps: Transitions, frames: slice | NDArray[np.int64]) -> list[Tensor]:
    flat = []
    for part in steps.spec.parts:
        batch = steps.frames[part.name][frames]
        numbers = Stem(part).rows(batch) if part.categories else batch
        flat.append(torch.from_numpy(numbers.astype(np.float32)).flatten(1))
    return flat


def _scales(stem: Stem, points: Tensor) -> Tensor:
    """An image counts as much as ten numbers of a vector, whatever the units of either."""
    variances = points.var(0).double()
    if stem.is_image or stem.part.categories:
        variances[:] = variances.sum() / 10
    return torch.where(variances > 1e-24, variances.rsqrt(), 0).float()
