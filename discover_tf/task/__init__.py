"""Tasks: what turns programs and data into rewards."""
