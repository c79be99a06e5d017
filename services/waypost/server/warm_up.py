"""What a service that answers from models does before it says that it is ready."""

from contextlib import suppress
from time import monotonic

import numpy as np
import structlog

from waypost.abstraction.estimators.map_cells import MapCells
from waypost.errors import WaypostError
from waypost.maps.floor import Floor, Safety
from waypost.maps.grid import FREE, GridMap
from waypost.navigation.warming import load_compiled_code
from waypost.server.host import Host

log = structlog.get_logger()

_MAX_MODELS = 1000
_MAX_SECONDS = 30  # With very many models, the older ones load when they are first asked for.


async def warm_up(host: Host) -> None:
    """Compile the inner loops, and load the newest models until half of the cache is used."""
    start = monotonic()
    await host.bulk(compile_kernels)
    give_up = monotonic() + _MAX_SECONDS
    for name in await _newest_first(host):
        if monotonic() > give_up or 2 * host.models.cache.nbytes > host.settings.model_cache_size:
            break
        with suppress(WaypostError):  # Whoever asks for that model gets the error.
            await host.models.get(name)
    log.info("warmed up", seconds=round(monotonic() - start, 1), bytes=host.models.cache.nbytes)


def compile_kernels() -> None:
    """Run the compiled code for maps once, on small floors with each kind of move and cost."""
    for moves, safety in ((4, Safety(0, 0)), (8, Safety(1, 1))):
        floor = Floor(GridMap("warm-up", np.full((9, 9), FREE, np.uint8), moves), safety)
        MapCells(floor).warm()
    load_compiled_code()


async def _newest_first(host: Host) -> list[str]:
    try:
        entries = await host.io(host.store.models.page, "", _MAX_MODELS)
    except WaypostError as error:
        log.warning("cannot preload models", cause=error.message)
        return []
    created = {e.name: max((v.created for v in e.versions.values()), default=0) for e in entries}
    return sorted(created, key=created.__getitem__, reverse=True)
