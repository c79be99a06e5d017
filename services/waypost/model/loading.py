"""Open a stored model."""

import os
import pkgutil
from pathlib import Path
from typing import Any

import pydantic

from waypost.decisions.result import Decisions
from waypost.errors import Damaged, Refused
from waypost.files import WorldFile
from waypost.model.base import FORMAT_VERSION, Findings, Model, Origin
from waypost.snapshot import Snapshot, unnest

MAX_MODEL_BYTES = 2 << 30

# Imported on demand, so that serving a map never imports torch.
_KINDS = {
    "map": "waypost.model.map_model:MapModel",
    "table": "waypost.model.table_model:TableModel",
    "sampled": "waypost.model.sampled_model:SampledModel",
    "abstraction": "waypost.model.abstract_model:AbstractModel",
}

_PROBLEMS = pydantic.TypeAdapter(list[str])


class _Header(pydantic.BaseModel, title="the manifest"):
    kind: str
    origin: Origin
    report: dict[str, Any]
    body: dict[str, Any]


def load(path: str | os.PathLike[str]) -> Model:
    """Open a file that `Model.save` wrote."""
    file = WorldFile(Path(path))
    try:
        return from_bytes(file.read(MAX_MODEL_BYTES))
    except Damaged as error:
        raise Damaged(error.reason, f"{file.name}: {error}") from error


def from_bytes(data: bytes) -> Model:
    """Open what `Model.to_bytes` gave."""
    snapshot = Snapshot.unpack(data)
    meta, arrays = snapshot.meta, snapshot.arrays
    try:
        if meta["format"] > FORMAT_VERSION:
            message = f"the model has format {meta['format']}; upgrade Waypost to open it"
            raise Refused("NEWER_FORMAT", message)
        decisions = _checked(Decisions(**unnest("decisions", arrays)))
        header = _Header.model_validate(meta)
        _PROBLEMS.validate_python(header.report.get("problems", []))
        findings = Findings(header.origin, decisions, header.report, unnest("extras", arrays))
        kind: type[Model] = pkgutil.resolve_name(_KINDS[header.kind])
        return kind.from_body(findings, Snapshot(header.body, unnest("body", arrays)))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise Damaged("DAMAGED_MODEL", f"the model's parts do not fit together: {cause}") from error


def _checked(decisions: Decisions) -> Decisions:
    score, traffic, points = decisions.score, decisions.traffic, decisions.points
    if [score.dtype.name, traffic.dtype.name, points.dtype.name] != ["float32", "float32", "int32"]:
        raise TypeError("scores, traffic or decision points have the wrong type")
    if score.ndim != 1 or score.shape != traffic.shape or points.ndim != 1:
        raise ValueError("scores, traffic or decision points have the wrong shape")
    if ((points < 0) | (points >= len(score))).any():
        raise ValueError("a decision point is not a state")
    return decisions
