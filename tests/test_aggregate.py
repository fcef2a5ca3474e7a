from itertools import combinations

import numpy as np
import pytest
from conftest import random_program

import discover_tf as kd
from discover_tf.aggregate.spelling import Constraints
from discover_tf.aggregate.subsets import best_subsets
from discover_tf.equation.monomial import cost, expand, to_program
from discover_tf.equation.term_text import read_term
from discover_tf.ga_utils import Genetics
from discover_tf.library import Library, Variables
from discover_tf.program import Program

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


def test_powers_of_powers_stay_small():
    program = Program.of(VARIABLES, ["n3"] * 17 + ["u"])
    made = set().union(*expand(program, VARIABLES))
    genetics = Genetics(Library.of(VARIABLES, ["u", "mul", "n3"]), max_diff_order=2)
    for _ in range(6):
        assert max(abs(power) for term in made for _, power in term) <= 16
        assert max(len(to_program(term, VARIABLES).tokens) for term in made) < 300
        made = genetics.offspring(sorted(made, key=cost)[-8:])


@pytest.mark.parametrize("noise", [0, 0.05])
def test_every_term_of_an_answer_obeys_the_users_priors(noise):
    data = kd.add_noise(kd.load_dataset("demo-burgers"), noise, seed=0)
    ban = kd.Relation(("diff_x",), ("mul",), "descendant")
    model = kd.Model(generations=2, relational_priors=(ban,), verbose=False)
    result = model.fit(data).result_
    for entry in (result.best, *result.front, *result.rivals):
        assert not any({"mul", "diff_x"} <= set(term.names) for _, term in entry.equation.parts)
    with pytest.raises(kd.DiscoverError, match="breaks relational_priors"):
        kd.Model(relational_priors=(ban,), required_terms=["u*u_x"], verbose=False).fit(data)


@pytest.mark.parametrize(
    ("target", "effector", "relationship", "barred", "allowed"),
    [
        ("x1", "sin", "child", ["u*sin(x)"], ["x*sin(u)"]),
        ("x1", "diff2", "rchild", ["u_xx"], ["u_yy"]),
        ("u1", "div", "lchild", ["u/x"], ["x/u"]),
        ("u1", "div", "ldescendant", ["sin(u)/x"], ["x/sin(u)"]),
        ("u1", "mul", "uchild", ["u^2"], ["x*u"]),
        ("x1", "u1", "sibling", ["x*u"], ["y*u"]),
        ("sin", "add", "descendant", ["u", "u*sin(x)"], ["u*sin(x)"]),
    ],
)
def test_each_relationship_in_the_librarys_spelling(
    target, effector, relationship, barred, allowed
):
    library = kd.LibraryConfig(["add", "mul", "div", "sin", "diff2"], ["u1"], ["x1", "x2"])
    ban = kd.Relation((target,), (effector,), relationship)
    constraints = Constraints(
        kd.DiscoverConfig(library=library, relational_priors=(ban,)), VARIABLES
    )
    assert not constraints.allow_sum(terms(*barred))
    assert constraints.allow_sum(terms(*allowed))


def test_the_answer_is_not_its_own_rival():
    x, t = np.linspace(0, 2 * np.pi, 64), np.linspace(0, 1, 50)
    u = (np.sqrt(2 + np.sin(x))[:, None] + 0.4 * t) ** 2
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u})
    result = kd.Model(verbose=False).fit(data).result_
    assert (str(result.equation), result.verdict) == ("u_t = 0.8 sqrt(u)", "settled")
