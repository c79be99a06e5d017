"""What a model is made of. A learner chooses the parts, and a file holds them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from waypost.abstraction.estimators import Estimator
from waypost.decisions.result import Decisions
from waypost.snapshot import Arrays

if TYPE_CHECKING:
    from waypost.abstraction.controller import Controller
    from waypost.abstraction.counts import Counts
    from waypost.abstraction.gallery import Gallery
    from waypost.abstraction.tiles.controller import TileController


@dataclass(frozen=True)
class Origin:
    """How a model was made."""

    world: str
    """A file's name or an environment's id."""
    method: str
    settings: dict[str, Any]
    seed: int


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    origin: Origin
    estimator: Estimator
    decisions: Decisions
    figures: dict[str, Any] = field(default_factory=dict)
    """The method's figures, as JSON. `problems` lists why not to trust the model, if anything."""
    dynamics: "Counts | None" = None
    """The steps seen between the states. Where moves are certain, the navigator has them."""
    controller: "Controller | TileController | None" = None
    gallery: "Gallery | None" = None
    extras: Arrays = field(default_factory=dict)
    """Arrays that only one method gives, such as each option's trajectory."""
