"""What the catalogue records of a model or a job."""

from collections.abc import Mapping
from typing import Any

from waypost.methods.routes import FloorSettings
from waypost.model import Model
from waypost.store.model_record import Summary


def summary_of(model: Model) -> Summary:
    return Summary(
        world=model.origin.world,
        method=model.origin.method,
        passed=model.report["passed"],
        safety=safety_settings(model.origin.settings),
    )


def safety_settings(settings: Mapping[str, Any]) -> list[str]:
    """The settings, among these, that change where or how a robot may drive."""
    fields = FloorSettings.model_fields
    return [name for name in fields if settings.get(name) not in (None, fields[name].default)]


def without_unset_safety(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A job of any method may name a safety setting merely to say that it goes without."""
    unset = FloorSettings.model_fields.keys() - safety_settings(settings)
    return {name: value for name, value in settings.items() if name not in unset}
