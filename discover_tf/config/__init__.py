"""Settings of a search."""

from .fields import Crop, DiscoverConfig, LibraryConfig, Relation
from .pinn import PINNConfig

__all__ = ["Crop", "DiscoverConfig", "LibraryConfig", "PINNConfig", "Relation"]
