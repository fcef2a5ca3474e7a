"""Settings of a search."""

from .fields import Crop, DiscoverConfig, LibraryConfig, Relation

__all__ = ["Crop", "DiscoverConfig", "LibraryConfig", "Relation"]
