"""What a user can name as a world, and the built-in environments."""
