"""The base of every method's settings: typed, closed to unknown names, with one-line errors."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from waypost.errors import InvalidInput
from waypost.files import WorldFile


def _to_file(value: object, info: pydantic.ValidationInfo) -> WorldFile:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("must be the path of a file")
    uploads = (info.context or {}).get("uploads")
    if uploads is None:
        return WorldFile(Path(value))
    if value not in uploads:
        raise ValueError("must name one of the uploaded files")
    return uploads[value]


FileSetting = Annotated[
    WorldFile, pydantic.PlainValidator(_to_file), pydantic.PlainSerializer(lambda file: file.name)
]
"""A setting that names a file. A remote caller can name only a file that it uploaded."""


class MethodSettings(pydantic.BaseModel):
    """Subclasses declare their fields, each with a docstring."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(
        cls, values: Mapping[str, Any], uploads: Mapping[str, WorldFile] | None = None
    ) -> Self:
        """Check `values`. With `uploads`, a file setting must be one of its keys."""
        for name in values.keys() - cls.model_fields.keys():
            close = difflib.get_close_matches(name, cls.model_fields, n=1)
            known = ", ".join(cls.model_fields)
            hint = f"did you mean {close[0]!r}?" if close else f"the settings are {known}"
            raise InvalidInput("UNKNOWN_SETTING", f"unknown setting {name!r}; {hint}")
        try:
            return cls.model_validate(values, context={"uploads": uploads})
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            which = f"setting {first['loc'][0]!r}" if first["loc"] else "settings"
            problem = first["msg"].removeprefix("Value error, ")
            raise InvalidInput("BAD_SETTING", f"{which}: {problem}") from None
