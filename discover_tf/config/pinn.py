"""The settings of the PINN mode. Names, meanings and defaults are KD's, `added_noise` aside."""

from dataclasses import dataclass
from typing import Literal

from ..errors import DiscoverError
from .schema import Settings, setting

_MOST_EPOCHS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class PINNConfig(Settings):
    """A network stands in for the data, and is retrained with each equation that is found."""

    # The network
    number_layer: int = setting(8, "Hidden layers.", least=1, most=64)
    n_hidden: int = setting(20, "Width of each.", least=1, most=4096)
    activation: Literal["tanh", "sin", "relu"] = setting(
        "tanh", "With `relu`, every derivative above the first is zero."
    )

    # Training
    lr: float = setting(0.001, "Adam's step size. An epoch is one step on all points.", above=0)
    pretrain_epoch: int = setting(
        200_000, "Most epochs of the first fit, to the data alone.", least=0, most=_MOST_EPOCHS
    )
    pretrain_val_ratio: float = setting(
        0.2, "Share of the observations held out to stop that fit. 0: it runs to the end.", least=0
    )
    pinn_epoch: int = setting(1000, "Most epochs of a retraining.", least=0, most=_MOST_EPOCHS)
    coef_pde: float = setting(
        1.0, "Weight of the equation's residual beside the data, both standardised.", least=0
    )
    early_stop_patience: int = setting(
        500, "Training stops after this many epochs without a lower loss.", least=1
    )
    early_stop_warmup: int | None = setting(
        None, "But not before this epoch. None: ten times the patience, and at least 50.", least=0
    )
    grad_clip_norm: float | None = setting(
        1.0, "Largest norm of a gradient in retraining. None: no limit.", above=0
    )
    max_nan_recoveries: int = setting(
        3, "Returns to the best weights after a loss that is not finite, in a row.", least=0
    )

    # The schedule
    n_cycles: int = setting(2, "Retrainings; a search follows each.", least=0, most=90)
    cycle_n_iterations: int | None = setting(
        None,
        "Iterations of each such search; the first search has the rest of `n_iterations`. "
        "None: equal shares.",
        least=1,
    )

    # Points
    obs_ratio: float = setting(
        1.0, "Share of the data's points that is observed; at least 10 are.", above=0, most=1
    )
    added_noise: float = setting(
        0.0,
        "For experiments: Gaussian noise added first, as a share of each field's deviation.",
        least=0,
    )
    n_collocation: int = setting(
        50_000,
        "Points over the whole domain at which equations are scored and enforced.",
        least=1,
        most=10_000_000,
    )
    collocation_cut_ratio: float = setting(
        0.05, "Share of each axis, at each end, whose collocation points are dropped.", least=0
    )
    local_sample: bool = setting(False, "Also enforce the equation at and around each observation.")
    local_multiplier: int = setting(
        20, "Points around each, within 1% of every axis.", least=0, most=10_000
    )
    colloc_chunk_size: int | None = setting(
        None, "Most points per pass of training. None: 512, to stay in the CPU's cache.", least=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, bound in (("pretrain_val_ratio", 1), ("collocation_cut_ratio", 0.5)):
            if getattr(self, name) >= bound:
                raise DiscoverError(f"{name} must be below {bound}, not {getattr(self, name)}")
        if self.local_sample and not self.local_multiplier:
            raise DiscoverError("local_sample needs a local_multiplier above 0")

    def search_lengths(self, total: int) -> list[int]:
        """The most iterations of each search, given those of the whole run."""
        later = self.cycle_n_iterations or max(total // (self.n_cycles + 1), 1)
        if total <= later * self.n_cycles:
            raise DiscoverError(
                f"{total} iterations leave none for the first search before {self.n_cycles} "
                f"cycles of {later}; raise generations, or lower pinn.n_cycles"
            )
        return [total - later * self.n_cycles] + [later] * self.n_cycles
