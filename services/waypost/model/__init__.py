"""What every way of learning ends in, and its file format."""

from waypost.model.base import Model
from waypost.model.loading import from_bytes, load

__all__ = ["Model", "from_bytes", "load"]
