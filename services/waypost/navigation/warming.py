"""Load the navigator's compiled code, so that no request waits for it."""

from contextlib import suppress
from functools import cache

import numpy as np

from waypost.decisions.result import Places
from waypost.errors import Refused
from waypost.maps.floor import Floor, Safety
from waypost.maps.grid import OCCUPIED, Frame, GridMap
from waypost.navigation.navigator import Navigator
from waypost.navigation.rules import Rule


@cache
def load_compiled_code() -> None:
    """Make every kind of request on a small map."""
    cells = np.zeros((12, 20), np.uint8)
    cells[0] = OCCUPIED
    for moves in (4, 8):
        floor = Floor(GridMap("room", cells, moves, frame=Frame(1.0)), Safety(1.0, moves - 4))
        point, traffic = floor.state_of[6, 3:4], np.zeros(len(floor.cells), np.float32)
        Navigator(floor, Places.at_states(point, traffic)).guide((3, 5), (3, 3))
        navigator = Navigator(floor, Places.at_states(point, traffic, floor.successors()))
        navigator.warm()
        strip = ((8, 0), (9, 0), (9, 3), (8, 3))
        rules = [
            Rule("a", "closed", strip),
            Rule("b", "one_way", strip, heading=0),
            Rule("c", "speed", strip, speed=0.5),
        ]
        for one in (navigator, navigator.with_rules(rules)):
            one.plan((2.5, 5.5), (17, 6), spacing=1)
            one.guide((2, 11.1), (17, 6), tolerance=1, obstacles=[(10, 6, 1), (17, 6, 0.5)])
            with suppress(Refused):
                one.plan((2, 6), (17, 6), obstacles=[(10, 6, 6)])
            with suppress(Refused):
                one.plan((2, 6), (2, 11.5))
