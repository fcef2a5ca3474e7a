"""Resident memory through a long search, and through many fits in one process. Prints Markdown."""

import argparse
import resource
from contextlib import nullcontext

import psutil
from against_kd import header, row
from cases import OPEN_FORM, solved

import discover_tf as kd
from discover_tf.core_pde import Surroundings, discover
from discover_tf.train import Search

_MARKS = 5


def resident() -> int:
    return psutil.Process().memory_info().rss >> 20


def long_search(data: object, config: kd.DiscoverConfig) -> list[int]:
    sizes = []

    def note(search: Search) -> None:
        if len(search.history) % (config.n_iterations // _MARKS) == 0 or not sizes:
            sizes.append(resident())

    discover(data, config, Surroundings(watch=lambda _: nullcontext(note)))
    return sizes


def many_fits(count: int) -> list[int]:
    """Each on new data, with a new seed."""
    sizes, data = [], kd.load_dataset("demo-burgers")
    for seed in range(1, count + 1):
        kd.Model(generations=2, seed=seed, verbose=False).fit(
            kd.add_noise(data, seed % 2 / 2, seed)
        )
        if seed % (count // _MARKS) == 0 or seed == 2:
            sizes.append(resident())
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("iterations", "fits", *OPEN_FORM))
    part = parser.parse_args().part
    header("Resident MB", "Start", *(f"{mark / _MARKS:.0%}" for mark in range(1, _MARKS + 1)))
    if part == "fits":
        row("200 fits", *many_fits(200))
    elif part in OPEN_FORM:
        config = kd.Model(generations=5000).config
        row(f"5,000 iterations with no config, {part}", *long_search(solved(part).data, config))
    else:
        config = kd.DiscoverConfig.chafee_preset(n_iterations=5000)
        row("5,000 iterations of `chafee`", *long_search(kd.load_chafee_infante(), config))
    print(f"\nPeak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main()
