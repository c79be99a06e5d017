"""What the three services share: settings, lifecycle, limits, metrics, tokens and errors."""
