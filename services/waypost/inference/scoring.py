"""Locate and score a batch: the work behind both of the inference port's protocols."""

from waypost.abstraction.estimators import Located
from waypost.arrays import Float32s
from waypost.model import Model
from waypost.server import wire
from waypost.server.host import Host
from waypost.server.request_metrics import REQUEST_METRICS

_INLINE_INPUTS = 16  # Locating so few takes less time than handing them to a thread.


async def score_batch(host: Host, model: Model, batch: wire.Arrays) -> tuple[Located, Float32s]:
    if wire.batch_size(batch) <= _INLINE_INPUTS:
        located, scores = _score(model, batch)
    else:
        located, scores = await host.compute(_score, model, batch)
    REQUEST_METRICS.observed(len(scores), located.unknown_count)
    return located, scores


def _score(model: Model, batch: wire.Arrays) -> tuple[Located, Float32s]:
    located = model.locate(batch)
    return located, model.scores_at(batch, located)
