"""Where nodes go before there are lanes: at corners, along walls, and on a lattice between.

The lattice is fixed to the world's origin and turned to the walls. A pillar or a pallet is no wall:
it only pushes aside the nodes that it touches.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray
from scipy import ndimage

from waypost.arrays import Float32s
from waypost.deadline import check_deadline
from waypost.navigation.lanes.costmap import APART, Costmap, Point, cell_of

_NEAR_ENOUGH = 0.3  # Spacings from the centre of a wide place to a node that stands for it.
_PILLAR = 1.0  # Spacings. What the robot can pass within a square of this side is no wall.
_CORNER = math.radians(50)  # The least turn of a wall, over a spacing, that makes a corner.
_WALL_END = math.radians(85)  # A sharper one gets a node on each side.
_PULL = 0.4  # A seed moves a cell from its place to gain this much clearance.
_ANGLE_STEP = 3  # Degrees. The lattice turns in steps, so that small changes leave it alone.

Spots = NDArray[np.complex128]
"""Each is column + row × i."""


def seeds(costmap: Costmap, places: list[Point]) -> Iterator[tuple[Point, float]]:
    """Each seed, the most important first, and how many spacings it must be from earlier ones."""
    walls = _distances_to_walls(costmap)
    axis = _wall_direction(costmap, walls)
    points, lines = _lattice(costmap, axis)
    inner = points[_sampled(walls, points) > costmap.berth + APART * costmap.spacing]
    inner = inner + _dodge(costmap, inner, axis) + _dodge(costmap, inner, axis * 1j)
    beside = [spot for line in lines for spot in _beside_walls(costmap, walls, line)]
    # Where lanes follow both walls, a junction needs its corners too, and they go first.
    wide = {place: walls[cell_of(place)] > costmap.widest_aisle for place in places}
    yield from ((place, 0) for place in places if not wide[place])

    merit = np.where(costmap.floor.drivable, costmap.room / costmap.zones, -np.inf)
    for spots, apart in (
        ([*_corners(costmap, walls), *beside, *inner], APART),
        ([complex(*place) for place in places if wide[place]], _NEAR_ENOUGH),
    ):
        yield from (
            (seed, apart) for spot in spots if (seed := _settled(costmap, merit, axis, spot))
        )


def _distances_to_walls(costmap: Costmap) -> Float32s:
    """As the clearance, but without pillars."""
    in_the_way = np.pad(~costmap.floor.drivable, 1, constant_values=True)
    labels, _ = ndimage.label(in_the_way, np.ones((3, 3)))
    sides = [max(s.stop - s.start for s in box) for box in ndimage.find_objects(labels)]
    large = np.array([0, *sides]) > _PILLAR * costmap.spacing
    large[labels[0, 0]] = True
    walls = large[labels] & np.pad(costmap.clearance == 0, 1, constant_values=True)
    walls[1:-1, 1:-1] |= costmap.dividers
    return (ndimage.distance_transform_edt(~walls)[1:-1, 1:-1] - 0.5).astype(np.float32)


def _wall_direction(costmap: Costmap, walls: Float32s) -> complex:
    """The commonest direction of the walls, up to right angles, as a unit number."""
    near = np.nonzero((walls > costmap.berth) & (walls < 2 * costmap.berth))
    down, across = (ndimage.sobel(walls, axis)[near] for axis in (0, 1))
    steps = np.rint(np.degrees(np.arctan2(down, across)) / _ANGLE_STEP).astype(int)
    counts = np.bincount(steps % (90 // _ANGLE_STEP), minlength=1)
    return complex(np.exp(1j * np.radians(_ANGLE_STEP * counts.argmax())))


def _lattice(costmap: Costmap, axis: complex) -> tuple[Spots, Iterator[Spots]]:
    """The lattice's points over the floor, and its lines with a spot each cell."""
    floor, spacing = costmap.floor, costmap.spacing
    origin = complex(*floor.grid.to_grid(np.zeros(2))) + (0.01 + 0.01j)  # Off the cells' borders.
    (left, top), (right, bottom) = floor.cells.min(0) - 2, floor.cells.max(0) + 2
    bounds = (np.array([left, right])[:, None] + 1j * np.array([top, bottom]) - origin) / axis
    x, y = (np.arange(math.floor(v.min()), v.max()) for v in (bounds.real, bounds.imag))
    xs, ys = (spacing * (np.arange(v[0] // spacing, v[-1] / spacing) + 0.5) for v in (x, y))
    lines = chain((at + 1j * y for at in xs), (x + 1j * at for at in ys))
    return origin + axis * (xs[:, None] + 1j * ys).ravel(), (origin + axis * line for line in lines)


def _sampled(field: Float32s, spots: Spots) -> Float32s:
    return ndimage.map_coordinates(field, [spots.imag, spots.real], order=1, mode="grid-constant")


def _dodge(costmap: Costmap, points: Spots, way: complex) -> Spots:
    """The step aside that takes each point's lanes in this direction past any pillar."""
    aside = np.linspace(-APART, APART, 37) * costmap.spacing
    ahead = np.linspace(-0.5, 0.5, 25) * costmap.spacing
    spots = points[:, None, None] + way * (ahead + 1j * aside[:, None])
    room = _sampled(costmap.room, spots).min(axis=2)
    return way * 1j * aside[(room - _PULL * np.abs(aside)).argmax(axis=1)]


def _beside_walls(costmap: Costmap, walls: Float32s, line: Spots) -> Iterator[complex]:
    """Where a line leaves a wall at over 45°: a berth from it, or in the middle of an aisle."""
    check_deadline()
    profile, span = _sampled(walls, line), math.ceil(math.sqrt(2) * costmap.widest_aisle)
    for (run,) in ndimage.find_objects(ndimage.label(profile > costmap.radius)[0]):
        for way in 1, -1:
            distances = profile[run][::way][:span]
            widest = distances.max()
            wanted = widest - 0.01 if widest < costmap.widest_aisle else costmap.berth
            steps = (distances >= wanted).argmax()
            if steps < math.sqrt(2) * (wanted - costmap.radius) + 1:
                yield line[run][::way][steps]


def _corners(costmap: Costmap, walls: Float32s) -> list[complex]:
    """Where the lanes beside two walls meet. Outside corners, where routes bend, come first."""
    found: list[tuple[float, complex]] = []
    arm = max(round(costmap.spacing / 2), 1)
    for contour in contour_generator(z=np.pad(walls, 1)).lines(costmap.berth):
        line = (np.asarray(contour) - 1) @ (1, 1j)
        along = np.append(0, np.abs(np.diff(line)).cumsum())
        if along[-1] > 4 * arm:
            line = np.interp(np.arange(0, along[-1]), along, line)
            found += _turns_of(line, arm, costmap.berth)
    found.sort(key=lambda corner: (-corner[0], corner[1].real, corner[1].imag))
    return [_middle_of_aisles(costmap, walls, spot) for _, spot in found]


def _turns_of(line: Spots, arm: int, berth: float) -> Iterator[tuple[float, complex]]:
    """The angle and spot of each corner of a loop that runs a berth from the walls."""
    before, after = line - np.roll(line, arm), np.roll(line, -arm) - line
    turns = ndimage.gaussian_filter1d(-np.angle(after * before.conj()), arm / 8, mode="wrap")
    sizes = np.abs(turns)
    peaks = (sizes > _CORNER) & (sizes == ndimage.maximum_filter1d(sizes, arm, mode="wrap"))
    for peak in np.flatnonzero(peaks & (turns > _CORNER - math.pi)):
        if turns[peak] < 0:
            yield turns[peak], line[peak]
            continue
        near = line.take(np.arange(peak - arm, peak + arm + 1), mode="wrap")
        for aside in (-math.pi / 4, math.pi / 4) if turns[peak] > _WALL_END else (0,):
            outward = np.exp(1j * (np.angle(before[peak] - after[peak]) + aside))
            outermost = near[(near / outward).real.argmax()]
            yield turns[peak], outermost + (math.sqrt(2) - 1) * berth * outward


def _middle_of_aisles(costmap: Costmap, walls: Float32s, corner: complex) -> complex:
    """The widest spot near a corner, if the aisles there get one lane each. Else the corner."""
    window, spots = _around(walls, corner, math.ceil(costmap.widest_aisle))
    best = (window - _PULL / 2 * np.abs(spots - corner)).argmax()
    return spots.flat[best] if window.flat[best] < costmap.widest_aisle else corner


def _around(field: Float32s, spot: complex, span: int) -> tuple[Float32s, Spots]:
    """A square of a field, and the spot of each of its cells."""
    top, left = max(round(spot.imag) - span, 0), max(round(spot.real) - span, 0)
    window = field[top : round(spot.imag) + span + 1, left : round(spot.real) + span + 1]
    rows, columns = np.ogrid[top : top + window.shape[0], left : left + window.shape[1]]
    return window, columns + 1j * rows


def _settled(costmap: Costmap, merit: Float32s, axis: complex, spot: complex) -> Point | None:
    """The cell near `spot` with the best room, moving along the lattice's lines if it can."""
    spot = complex(round(spot.real), round(spot.imag))
    window, spots = _around(merit, spot, math.ceil(APART * costmap.spacing))
    offsets = (spots - spot) / axis
    best = spots.flat[(window - _PULL * (np.abs(offsets.real) + np.abs(offsets.imag))).argmax()]
    point = float(best.real), float(best.imag)
    roomy = costmap.room[cell_of(point)] > min(1.5 * costmap.radius, costmap.berth / 2)
    return point if roomy and costmap.floor.drivable[cell_of(point)] else None
