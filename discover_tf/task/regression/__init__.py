"""Finding a formula behind a table."""
