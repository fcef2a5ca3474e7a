"""The settings of the PINN mode."""

from dataclasses import dataclass

from ..errors import DiscoverError
from .schema import Settings


@dataclass(frozen=True, kw_only=True)
class PINNConfig(Settings):
    def __post_init__(self) -> None:
        raise DiscoverError("the PINN mode is not available in this version; leave pinn=None")
