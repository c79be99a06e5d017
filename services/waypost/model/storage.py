"""A model's file: each of its parts, under its own name in one snapshot."""

import json
import pkgutil
from dataclasses import asdict
from typing import Any

import pydantic

from waypost.abstraction.estimators import Estimator
from waypost.decisions.result import Decisions
from waypost.errors import Damaged, LimitExceeded, Refused
from waypost.model.migration import from_format_1
from waypost.model.parts import Origin, Parts
from waypost.snapshot import Snapshot

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 2 << 30
_MAX_HEADER_BYTES = 1 << 20
_MAX_NAME = 4096

# By the name that a file records. Each is imported on demand, like the other optional parts.
_ESTIMATORS = {
    "MapCells": "estimators.map_cells",
    "ListedStates": "estimators.listed",
    "NearestSample": "estimators.samples",
    "EncodedStates": "estimators.encoded",
    "Quantiser": "estimators.quantiser",
    "Filter": "estimators.filter",
    "History": "estimators.history",
    "Tiles": "tiles.estimator",
}

_PROBLEMS = pydantic.TypeAdapter(list[str])


class _Header(pydantic.BaseModel, title="the manifest"):
    origin: Origin
    report: dict[str, Any]


def snapshot_of(parts: Parts) -> Snapshot:
    header = {
        "format": FORMAT_VERSION,
        "origin": asdict(parts.origin),
        "report": parts.figures,
        "estimator_type": type(parts.estimator).__name__,
    }
    return (
        Snapshot(header)
        .with_part("estimator", parts.estimator.snapshot())
        .with_part("decisions", Snapshot({}, parts.decisions.arrays()))
        .with_part("dynamics", Snapshot({}, parts.dynamics.arrays()) if parts.dynamics else None)
        .with_part("controller", parts.controller.snapshot() if parts.controller else None)
        .with_part("gallery", Snapshot({}, vars(parts.gallery)) if parts.gallery else None)
        .with_part("extras", Snapshot({}, parts.extras))
    )


def read_parts(data: bytes) -> Parts:
    """Open a file of this format or an earlier one, and check that its parts fit together."""
    stored = Snapshot.unpack(data)
    try:
        version = stored.meta["format"]
        if type(version) is not int or version < 1:
            raise ValueError(f"{version!r:.20} is not a format version")
        if version > FORMAT_VERSION:
            message = f"the model has format {version}; upgrade Waypost to open it"
            raise Refused("NEWER_FORMAT", message)
        return _parts(from_format_1(stored) if version == 1 else stored)
    except (
        ArithmeticError,
        AttributeError,
        LimitExceeded,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise Damaged("DAMAGED_MODEL", f"the model's parts do not fit together: {cause}") from error


def _parts(stored: Snapshot) -> Parts:
    header = _read_header(stored.meta)
    _PROBLEMS.validate_python(header.report.get("problems", []))
    decisions = Decisions.from_arrays(stored.part("decisions").arrays)
    state_count, name = len(decisions.score), stored.meta["estimator_type"]
    estimator: Estimator = pkgutil.resolve_name(
        f"waypost.abstraction.{_ESTIMATORS[name]}:{name}"
    ).from_snapshot(stored.part("estimator"), state_count)
    dynamics = gallery = None
    controller: Any = None
    if "dynamics" in stored.meta or not (estimator.floor or estimator.index or name == "Tiles"):
        from waypost.abstraction.counts import Counts

        dynamics = Counts.from_arrays(stored.part("dynamics").arrays, state_count)
    if name == "Tiles":
        from waypost.abstraction.tiles.controller import TileController

        controller = TileController.from_snapshot(stored.part("controller"), estimator)
    elif "controller" in stored.meta:
        from waypost.abstraction.controller import Controller

        controller = Controller.from_snapshot(stored.part("controller"), estimator, dynamics)
    if "gallery" in stored.meta:
        from waypost.abstraction.gallery import Gallery

        gallery = Gallery.from_arrays(stored.part("gallery").arrays, state_count)
    extras = stored.part("extras").arrays
    return Parts(
        header.origin, estimator, decisions, header.report, dynamics, controller, gallery, extras
    )


def _read_header(meta: dict[str, Any]) -> _Header:
    """Its text goes into records and replies, so it must be short, and valid UTF-8."""
    fields = {name: meta[name] for name in _Header.model_fields}
    text = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError(f"the origin and the report take over {_MAX_HEADER_BYTES:,} bytes")
    header = _Header.model_validate(json.loads(text))
    if max(len(header.origin.world), len(header.origin.method)) > _MAX_NAME:
        raise ValueError(f"the name of the world or method has over {_MAX_NAME:,} characters")
    return header
