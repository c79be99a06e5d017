"""Learn from a log, where nothing can be played."""
