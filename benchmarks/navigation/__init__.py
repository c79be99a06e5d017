"""Plans and route graphs."""
