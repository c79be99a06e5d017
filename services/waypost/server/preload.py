"""Load models before a service says that it is ready, so that first calls do not wait."""

from collections.abc import Awaitable, Callable
from time import monotonic

import numpy as np
import structlog

from waypost.abstraction.estimators.map_cells import MapCells
from waypost.errors import WaypostError
from waypost.maps.floor import Floor, Safety
from waypost.maps.grid import GridMap
from waypost.navigation.navigator import Navigator
from waypost.server.host import Host

log = structlog.get_logger()

_MAX_MODELS = 1000
_MAX_SECONDS = 30  # With very many models, the older ones load when they are first asked for.


async def preload(host: Host, load: Callable[[str], Awaitable[object]]) -> None:
    """`load` each name, newest first, until half of the model cache is used."""
    await host.bulk(compile_map_loading)
    give_up = monotonic() + _MAX_SECONDS
    for name in await _newest_first(host):
        if monotonic() > give_up or 2 * host.models.cache.nbytes > host.settings.model_cache_size:
            break
        try:
            await load(name)
        except Exception as error:  # One bad model must not keep every replica from starting.
            log.warning("cannot preload a model", model=name, cause=str(error))


def compile_map_loading() -> None:
    """Run the compiled code that opens a map and locates on it, for maps that are yet to come."""
    floor = Floor(GridMap("room", np.zeros((9, 9), np.uint8)), Safety(1))
    MapCells(floor).warm()
    Navigator(floor)


async def _newest_first(host: Host) -> list[str]:
    try:
        entries = await host.io(host.store.models.page, "", _MAX_MODELS)
    except WaypostError as error:
        log.warning("cannot preload models", cause=error.message)
        return []
    created = {e.name: max((v.created for v in e.versions.values()), default=0) for e in entries}
    return sorted(created, key=created.__getitem__, reverse=True)
