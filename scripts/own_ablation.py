"""Ablate a prior and a reward of your own over ten seeds: python own_ablation.py FOLDER"""

import sys

import numpy as np

import discover_tf as kd


def no_nested_division(tree):
    return tree.below("div") & tree.token_is("div")


def log_error(fits):
    """Digits of fit, less a charge for each term."""
    digits = -0.5 * np.log10(np.clip(fits.nmse, 1e-8, 1))
    return np.maximum(digits / 4 - 2 * fits.alpha * fits.size, 0)


SPEC = {
    "data": "burgers",
    "seeds": 10,
    "preset": "paper",
    "variants": {
        "paper": {},
        "my-prior": {"custom_priors": [no_nested_division]},
        "my-reward": {"reward_function": log_error},
    },
}

if __name__ == "__main__":  # the workers import this file
    print(kd.run_sweep(SPEC, sys.argv[1] if sys.argv[1:] else "out/own_ablation"))
