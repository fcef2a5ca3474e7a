"""What the controller observes of a partial tree, and how that becomes its input."""

from collections.abc import Mapping
from dataclasses import dataclass

from .config import DiscoverConfig
from .library import Library
from .runtime.tf_runtime import tf
from .subroutines import Tree

CHANNELS = ("action", "parent", "sibling", "dangling")


@dataclass(frozen=True)
class StateManager:
    library: Library
    channels: tuple[str, ...]
    embedding_dim: int | None  # None for one-hot inputs

    @classmethod
    def from_config(cls, library: Library, config: DiscoverConfig) -> "StateManager":
        channels = tuple(name for name in CHANNELS if getattr(config, f"observe_{name}"))
        return cls(library, channels, config.embedding_dim if config.use_embedding else None)

    @property
    def _vocabularies(self) -> dict[str, int]:
        """The number of codes, "none" included, of each observed token."""
        library = self.library
        return {
            name: (library.n_operators if name == "parent" else len(library)) + 1
            for name in self.channels
            if name != "dangling"
        }

    @property
    def input_size(self) -> int:
        widths = (self.embedding_dim or size for size in self._vocabularies.values())
        return sum(widths) + ("dangling" in self.channels)

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        if self.embedding_dim is None:
            return {}
        return {
            f"{name}_embedding": (size, self.embedding_dim)
            for name, size in self._vocabularies.items()
        }

    def observe(self, tree: Tree) -> tf.Tensor:
        """(4, lanes) integers, in the order of CHANNELS."""
        parent = tf.gather(self.library.parent_codes, tree.slot.parent)
        return tf.stack([tree.previous, parent, tree.slot.sibling, tree.dangling])

    def encode(self, weights: Mapping[str, tf.Tensor], observation: tf.Tensor) -> tf.Tensor:
        """(input_size, lanes)"""
        observed = dict(zip(CHANNELS, tf.unstack(observation), strict=True))
        parts = []
        for name, size in self._vocabularies.items():
            part = tf.one_hot(observed[name], size, axis=0)
            if self.embedding_dim:
                part = tf.matmul(weights[f"{name}_embedding"], part, transpose_a=True)
            parts.append(part)
        if "dangling" in self.channels:
            parts.append(tf.cast(observed["dangling"], tf.float32)[None])
        return tf.concat(parts, axis=0)
