"""Locate and score a batch: the work behind both of the inference port's protocols."""

from numpy.typing import ArrayLike

from waypost.abstraction.estimators import Located
from waypost.arrays import Float32s
from waypost.model import Model
from waypost.server import wire
from waypost.server.host import Host
from waypost.server.request_metrics import REQUEST_METRICS

# Locating so few takes less time than handing them to a thread. On a map it is a table lookup.
_INLINE_INPUTS, _INLINE_POSITIONS = 16, 2048


async def score_batch(
    host: Host, model: Model, batch: wire.Arrays, actions: ArrayLike | None = None
) -> tuple[Located, Float32s]:
    inline = _INLINE_POSITIONS if model.estimator.floor else _INLINE_INPUTS
    if wire.batch_size(batch) <= inline and not model.estimator.searches:
        located, scores = _score(model, batch, actions)
    else:
        located, scores = await host.compute(_score, model, batch, actions)
    REQUEST_METRICS.observed(len(scores), located.unknown_count)
    return located, scores


def _score(
    model: Model, batch: wire.Arrays, actions: ArrayLike | None = None
) -> tuple[Located, Float32s]:
    located = model.locate(batch, actions)
    return located, model.scores_at(batch, located)
