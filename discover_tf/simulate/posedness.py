"""Whether an equation is well posed, by freezing its coefficients at states of the data."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..equation import Equation
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from ..task.pde.dataset import PDEDataset
from . import sample
from .law import Law
from .run import Layout
from .solver import starting_slopes
from .space import Space
from .system import System

_FAR = 1e6  # a wavenumber, in inverse grid steps, at which only the highest derivatives count
_UNBOUNDED = 1.2  # when k doubles, the slowest growth without a bound, sqrt(k), gains 1.41
# Of the summed squares of the principal part. Noise that takes a degenerate diffusivity a little
# below zero stays far under this share, and a diffusivity of either sign alike has one half.
_MOST_ILL_POSED = 0.1

# The orders of each derivative of the field, time last, and the right side's slopes by it.
Couplings = Sequence[tuple[Sequence[int], Floats]]


def is_well_posed(equation: Equation, dataset: PDEDataset) -> bool:
    """False if waves exp(i k x + lambda t) grow without bound as they shorten (Petrovskii).

    Other fields are taken from the data. An equation that cannot be integrated passes.
    """
    with suppress(DiscoverError), np.errstate(all="ignore"):
        law = Law([equation])
        run = Layout(dataset, law.axes).run(dataset)
        run = run.within(sample.box(run, law.fields[0]))
        space, found = Space(run.space, law.derivatives), []
        for start in sample.starts(run):
            with suppress(DiscoverError):  # a missing slice
                system = System(law, space, run.during(slice(start, start + 4)), degree=1)
                found.append(starting_slopes(system))
        if not found:
            return True
        slopes = np.hstack(found)
        slopes = slopes[:, np.isfinite(slopes).all(axis=0)]
        steps = np.array([len(axis.values) / np.ptp(axis.values) for axis in run.space])
        order = len(law.blocks)
        couplings = [
            ((*law.derivatives[matrix], column + is_rate), slope)
            for (row, column, matrix, _, is_rate), slope in zip(law.links, slopes, strict=True)
            if row == order - 1
        ]
        return not has_unbounded_growth(couplings, order, steps)
    return True


def is_boundary_value_problem(equation: Equation, dataset: PDEDataset) -> bool:
    """Whether it is steady and cannot be marched along the last axis, as elliptic laws cannot."""
    return equation.is_steady and not is_well_posed(equation, dataset)


def has_unbounded_growth(couplings: Couplings, order: int, inverse_steps: Floats) -> bool:
    """`order` is that of the left side, and `inverse_steps` has one for each space axis."""
    signs = product((1, 0, -1), repeat=len(inverse_steps))
    directions = (each for each in signs if each > (0,) * len(inverse_steps))
    return any(_is_ill_posed(couplings, order, _FAR * inverse_steps * d) for d in directions)


def _is_ill_posed(couplings: Couplings, order: int, k: Floats) -> bool:
    longer, shorter = _exponents(couplings, order, k), _exponents(couplings, order, 2 * k)
    grows = (longer.real > 0) & (shorter.real > _UNBOUNDED * longer.real)
    # Beneath a dispersive principal part, as in u_t = u_xxx - u_xx, growth counts if everywhere.
    if grows.size and grows.all():
        return True
    return bool(np.sum(shorter.real[grows] ** 2) > _MOST_ILL_POSED * np.sum(np.abs(shorter) ** 2))


def _exponents(couplings: Couplings, order: int, k: Floats) -> NDArray[np.complex128]:
    """At each point, the root lambda of the dispersion relation that has the largest real part."""
    # The relation is lambda^order = the sum of factors[n] lambda^n.
    factors = np.zeros((order + 1, len(couplings[0][1]) if couplings else 0), complex)
    for (*orders, in_time), slope in couplings:
        factors[in_time] += slope * 1j ** sum(orders) * np.prod(k**orders)
    c, *damping = factors[:-1] / (1 - factors[-1])
    if not damping:
        return np.asarray(c)
    b = damping[0]
    root = np.sqrt(b**2 + 4 * c)
    large = (b + np.where((b.conj() * root).real < 0, -root, root)) / 2  # without cancellation
    small = -c / np.where(large == 0, 1, large)
    return np.where(large.real > small.real, large, small)
