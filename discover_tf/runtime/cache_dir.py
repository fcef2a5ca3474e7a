"""Where downloaded data and compiled kernels are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir(variable: str, default_name: str) -> Path:
    """The folder named by an environment variable, or else one in the user's cache."""
    chosen = os.environ.get(variable)
    return Path(chosen).expanduser() if chosen else user_cache_path("discover_tf") / default_name
