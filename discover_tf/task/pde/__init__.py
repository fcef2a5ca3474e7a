"""Finding a PDE behind gridded fields."""
