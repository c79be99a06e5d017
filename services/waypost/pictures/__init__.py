"""Pictures of models, as PNG files."""
