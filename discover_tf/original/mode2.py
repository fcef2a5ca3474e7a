"""What is special to the original's MODE2 configs: the `pinn` section and the torch tokens."""

from collections.abc import Mapping
from typing import Any

from ..config import PINNConfig
from .keys import PINN, Values

_LATER_BATCHES = 10
# Here `diff_t` would be the derivative in time. There it is `diff`, on torch tensors.
_TORCH_TOKENS = {
    f"{name}_t": name
    for name in ("add", "sub", "mul", "div", "n2", "n3", "diff", "diff2", "diff3", "diff4", "lap")
}
_KEYS_WITH_TOKENS = (
    "task.function_set",
    "training.default_terms",
    "prior.repeat.tokens",
    "prior.relational",
)
_IDLE = "task.data_noise_level"  # the original's network never sees the data that it changes
FIXED: dict[str, tuple[Any, ...]] = {
    "pinn.use_variance": (False,),
    "pinn.generation_type": ("AD",),
    "task.protected": (False,),
}


def as_mode1(values: Values) -> Values:
    """The same config, with the other keys as MODE1 would have them."""

    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(renamed, value))
        if isinstance(value, Mapping):
            return {key: renamed(item) for key, item in value.items()}
        return _TORCH_TOKENS.get(value, value) if isinstance(value, str) else value

    values = {key: value for key, value in values.items() if key != _IDLE}
    if values["training.stability_selection"] is True:  # there, a vote with one candidate
        values["training.stability_selection"] = False
    return values | {key: renamed(values[key]) for key in _KEYS_WITH_TOKENS}


def fields(values: Values, n_iterations: int) -> Values:
    """Our `pinn` and `n_iterations`, given the iterations that the `training` section asks for."""
    given = {name: PINNConfig.checked(name, values[key], key) for key, (_, name) in PINN.items()}
    later = n_iterations if given["n_cycles"] == 1 else _LATER_BATCHES
    if values["training.n_epochs"] is None:
        n_iterations += given["n_cycles"] * later
    elif given["n_cycles"] == 1:
        later = max(n_iterations // 2, 1)
    pinn = PINNConfig(**given, cycle_n_iterations=later, early_stop_warmup=0, grad_clip_norm=None)
    return {"pinn": pinn, "n_iterations": n_iterations}
