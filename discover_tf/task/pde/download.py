"""The registry of named data sets, and the cache of published files."""

import hashlib
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from ...cache_dir import cache_dir
from ...errors import DiscoverError

DATA_PACKAGE = "discover_tf_data"


@cache
def registry() -> dict[str, Any]:
    return tomllib.loads(resources.files(DATA_PACKAGE).joinpath("registry.toml").read_text("utf-8"))


def data_dir() -> Path:
    return cache_dir("DISCOVER_TF_DATA", "data")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def is_cached(name: str) -> bool:
    path = data_dir() / name
    return path.is_file() and _digest(path) == registry()["files"][name]


def published_file(name: str) -> Path:
    if not is_cached(name):
        fetch()
    return data_dir() / name


def fetch(wheel: Path | None = None) -> Path:
    """Put every published file in the cache, from `wheel` or else from the package index."""
    folder, source = data_dir(), registry()["wheel"]
    missing = [name for name in registry()["files"] if not is_cached(name)]
    if not missing:
        return folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            wheel = wheel or _download(source["requirement"], Path(scratch))
            if _digest(wheel) != source["sha256"]:
                raise DiscoverError(
                    f"{wheel.name} is not {source['requirement']}: its hash differs"
                )
            with zipfile.ZipFile(wheel) as archive:
                for name in missing:  # renamed into place, so that no job sees half a file
                    Path(archive.extract(source["folder"] + name, scratch)).replace(folder / name)
    except OSError as error:
        raise DiscoverError(
            f"cannot fill the data cache (DISCOVER_TF_DATA moves it): {error}"
        ) from None
    return folder


def _download(requirement: str, folder: Path) -> Path:
    """pip knows the user's index and proxy. Only a wheel is taken, so nothing is built or run."""
    options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--no-input"]
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        *options,
        "--dest",
        str(folder),
        requirement,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise DiscoverError(
            f"cannot download the published data ({last_line}); run `discover-tf data fetch` where "
            "there is a network, and point DISCOVER_TF_DATA at the folder that it prints"
        )
    return next(folder.glob("*.whl"))
