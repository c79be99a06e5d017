"""`routes`: exact decision scores from best routes, for a world whose states can be listed."""

from pydantic import Field

from waypost.errors import InvalidInput
from waypost.maps.floor import MAX_SAFETY, Floor, Safety
from waypost.maps.grid import GridMap
from waypost.maps.keepout import with_keepout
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
    """A map whose occupied cells may not be entered."""

    def floor(self, grid: GridMap) -> Floor:
        default = Safety.default_for(grid)
        safety = Safety(
            default.robot_radius if self.robot_radius is None else self.robot_radius,
            default.clearance_cost if self.clearance_cost is None else self.clearance_cost,
            self.allow_unknown,
        )
        if self.keepout is not None:
            grid = with_keepout(grid, read_map(self.keepout))
        return Floor(grid, safety)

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
    from waypost.decisions.routes import routes
    from waypost.navigation.navigator import graph_of

    floor = settings.floor(world)
    decisions, figures = routes(
        graph_of(floor), run, seed=origin.seed, destinations=settings.destinations
    )
    return Model(origin, MapCells(floor), decisions, floor.describe() | figures)
