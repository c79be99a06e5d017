"""Memory: hidden states for worlds where one observation does not show the whole state."""
