from itertools import combinations

import numpy as np
import pytest
from conftest import random_program

import discover_tf as kd
from discover_tf.aggregate.subsets import best_subsets
from discover_tf.ga_utils import Genetics
from discover_tf.library import Library, Variables
from discover_tf.monomial import cost, expand, to_program
from discover_tf.program import Program
from discover_tf.term_text import read_term

VARIABLES = Variables(("u", "v"), ("x", "y", "t"))


def tidy_terms(*programs):
    return set(kd.Equation("", tuple((1.0, each) for each in programs), VARIABLES).terms)


def terms(*texts):
    return {read_term(text, VARIABLES) for text in texts}


def test_monomials_hold_every_term_that_sympy_finds():
    rng = np.random.default_rng(0)
    for _ in range(60):
        names = random_program(
            rng, ["u", "v", "x"], ["n2", "diff_x", "diff2_y", "lap"], ["add", "mul"], 3
        )
        program = Program.of(VARIABLES, names)
        monomials = expand(program, VARIABLES)[-1]
        assert tidy_terms(program) <= tidy_terms(
            *(to_program(each, VARIABLES) for each in monomials)
        )


@pytest.mark.parametrize("seed", range(5))
def test_the_beam_finds_what_exhaustive_search_does(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(40, 5)) @ rng.normal(size=(5, 17)) + 0.3 * rng.normal(size=(40, 17))
    columns /= np.linalg.norm(columns, axis=0)
    found = best_subsets(columns.T @ columns, np.zeros(16), [], n_required=1, largest=4)
    for size in range(1, 5):
        subsets = [(0, *rest) for rest in combinations(range(1, 16), size - 1)]
        lowest = min(np.linalg.lstsq(columns[:, s], columns[:, -1])[1][0] for s in subsets)
        assert min(r for subset, r in found.items() if len(subset) == size) == pytest.approx(lowest)


def test_the_genetic_step_stays_within_the_library():
    library = Library.of(VARIABLES, ["x", "u", "add", "mul", "diff_x", "diff_y", "diff2_x", "sin"])
    genetics = Genetics(library, max_diff_order=2)
    children = genetics.offspring(list(terms("u*u_x", "x")))
    assert (
        terms("u", "u*u_y", "u^2*u_x", "u*u_xx", "u_x^2", "x*u*u_x", "sin(u)*u_x", "u*u_xy")
        < children
    )
    assert not terms("u_x/x", "v*u_x", "y", "u*u_xxy") & children
    costs = [cost(term) for term in genetics.simplest(50, bool)[1:]]
    assert costs == sorted(costs)
