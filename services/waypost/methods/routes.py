"""`routes`: exact decision scores from best routes, for a world whose states can be listed."""

from typing import Literal

import numpy as np
from pydantic import Field

from waypost.arrays import Float64s
from waypost.errors import InvalidInput
from waypost.files import WorldFile
from waypost.maps.floor import MAX_SAFETY, Floor, Safety
from waypost.maps.grid import OCCUPIED, GridMap
from waypost.maps.masks import speed_limits, with_keepout
from waypost.maps.reading import read_map
from waypost.methods.opening import World
from waypost.model import Model
from waypost.model.parts import Origin
from waypost.run import Run
from waypost.settings import FileSetting, MethodSettings


class FloorSettings(MethodSettings):
    """How a robot fits a map. Lengths are in the map's units."""

    robot_radius: float | None = Field(None, ge=0, le=MAX_SAFETY)
    """How far to keep from all that is blocked. By default 0.22 m on a ROS map, otherwise 0."""
    clearance_cost: float | None = Field(None, ge=0, le=MAX_SAFETY)
    """Driving at distance d from a wall costs 1 + this / d. By default 0.5 on a ROS map, else 0."""
    allow_unknown: bool = False
    """Whether a route may cross unknown cells."""
    keepout: FileSetting | None = None
    """A map whose occupied cells may not be entered, and whose other values are costs."""
    origin_yaw: Literal["apply", "ignore"] | None = None
    """What to do with the yaw in a ROS map's origin. Nav2 ignores it."""
    max_speed: float = Field(1.0, ge=1e-3, le=MAX_SAFETY)
    """The robot's speed where nothing limits it, in units a second."""
    speed_mask: FileSetting | None = None
    """A Nav2 speed mask. Where its value is not 0, the limit is base + multiplier × value."""
    speed_mask_base: float = Field(100.0, ge=-MAX_SAFETY, le=MAX_SAFETY)
    """As on Nav2's filter info server."""
    speed_mask_multiplier: float = Field(-1.0, ge=-MAX_SAFETY, le=MAX_SAFETY)
    """As on Nav2's filter info server."""
    speed_mask_units: Literal["percent", "m/s"] = "percent"
    """Whether the mask's limits are shares of `max_speed`, or speeds."""

    def floor(self, grid: GridMap) -> Floor:
        grid = grid.with_yaw(self.origin_yaw)
        default = Safety.default_for(grid)
        safety = Safety(
            default.robot_radius if self.robot_radius is None else self.robot_radius,
            default.clearance_cost if self.clearance_cost is None else self.clearance_cost,
            self.allow_unknown,
            self.max_speed,
        )
        if self.keepout is not None:
            grid = with_keepout(grid, self._mask(self.keepout))
        if self.speed_mask is None:
            return Floor(grid, safety)
        limits = speed_limits(grid, self._mask(self.speed_mask), self._limit_of_value())
        return Floor(grid, safety, limits)

    def _mask(self, file: WorldFile) -> GridMap:
        return read_map(file, as_mask=True).with_yaw(self.origin_yaw)

    def _limit_of_value(self) -> Float64s:
        """As in Nav2's speed filter, a limit that is not above 0 is no limit."""
        values = np.arange(256)
        limits = self.speed_mask_base + self.speed_mask_multiplier * values
        if self.speed_mask_units == "percent":
            limits *= self.max_speed / 100
        return np.where((values > 0) & (values <= OCCUPIED) & (limits > 1e-9), limits, np.inf)

    def refuse_without_map(self) -> None:
        """For a world that is not a map, where none of these settings has a meaning."""
        for name, field in FloorSettings.model_fields.items():
            if getattr(self, name) != field.default:
                raise InvalidInput("BAD_SETTING", f"setting {name!r} applies to maps only")


class Settings(FloorSettings):
    destinations: int | None = Field(None, ge=1, le=10_000_000)
    """How many destinations to sample. By default all of a small world's, else a budget."""


def check(world: World, settings: Settings) -> None:
    if isinstance(world, GridMap):
        settings.floor(world)
        return
    from waypost.methods import minigrid

    minigrid.check(world)
    settings.refuse_without_map()


def learn(world: World, settings: Settings, origin: Origin, run: Run) -> Model:
    if not isinstance(world, GridMap):
        from waypost.methods import minigrid

        return minigrid.learn_routes(world, origin, run, destinations=settings.destinations)
    from waypost.abstraction.estimators.map_cells import MapCells
    from waypost.decisions.places.floors import floor_junctions
    from waypost.decisions.routes import routes
    from waypost.navigation.navigator import graph_of

    floor = settings.floor(world)
    junctions = floor_junctions(floor.state_of, floor.safety.robot_radius, world.resolution)
    decisions, figures = routes(
        graph_of(floor),
        run,
        seed=origin.seed,
        destinations=settings.destinations,
        junctions=junctions,
    )
    return Model(origin, MapCells(floor), decisions, floor.describe() | figures)
