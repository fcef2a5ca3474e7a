"""Which settings may differ between a checkpoint and the run that carries on from it."""

import dataclasses

from ..config import DiscoverConfig
from ..errors import DiscoverError

# These say when to stop and where to compute, so they may change even on a finished run.
_NEUTRAL = {
    "n_iterations",
    "max_seconds",
    "patience",
    "early_stopping_nmse",
    "memory_budget_mb",
    "device",
    "callbacks",
}
# So may these, which act only after the last iteration.
_NEUTRAL |= {"mixed_derivatives", "open_form", "flux_forms", "write_formulas", "snap_numbers"}
RESCORING = {"reward_alpha", "magnitude_filter", "selection"}
_RESUME_SAFE = RESCORING | {"batch_size", "learning_rate", "entropy_weight", "epsilon"}


def steering_changes(saved: DiscoverConfig, config: DiscoverConfig, where: object) -> set[str]:
    """The changed fields that alter later iterations. A change to an init-only one is refused."""
    names = [field.name for field in dataclasses.fields(config) if field.name not in _NEUTRAL]
    changed = [name for name in names if getattr(saved, name) != getattr(config, name)]
    for name, part in saved.extensions:
        if name in changed and (name, part) not in config.extensions:
            raise DiscoverError(
                f"the run in {where} has {part.path} as {name}; give that again, unedited, or use "
                "another folder"
            )
    fixed = [
        f"{name} (from {getattr(saved, name)!r} to {getattr(config, name)!r})"
        for name in changed
        if name not in _RESUME_SAFE
    ]
    if fixed:
        raise DiscoverError(
            f"cannot carry on from {where} with a change to {', '.join(fixed)}; "
            "restore that, or use another folder"
        )
    return set(changed)
