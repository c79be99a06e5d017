"""What every way of learning ends in, and its file format."""

from waypost.model.model import Model, from_bytes, load

__all__ = ["Model", "from_bytes", "load"]
