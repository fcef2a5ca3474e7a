"""One spelling for each term: multiplied out, with monic divisors, and simplified."""

import itertools
import math

import sympy

# Multiplying out nested powers of sums grows exponentially; past this a term stays factored.
_MOST_EXPANDED_TERMS = 200


def summands(expression: sympy.Expr) -> list[tuple[float, sympy.Expr]]:
    """The expression multiplied out, as a number and a term for each summand."""
    return list(map(_monic, sympy.Add.make_args(_expanded(expression))))


def factored_summands(expression: sympy.Expr) -> list[tuple[float, sympy.Expr]]:
    """Like `summands`, but sums inside functions, powers and divisors stay as they are."""
    return [(float(factor), term) for factor, term in map(_split, _distributed(expression))]


def _distributed(node: sympy.Expr) -> list[sympy.Expr]:
    if not (node.is_Add or node.is_Mul):
        return [node]
    operands = list(map(_distributed, node.args))
    if node.is_Add:
        return [summand for each in operands for summand in each]
    if math.prod(map(len, operands)) >= _MOST_EXPANDED_TERMS:
        return [node]
    return [sympy.Mul(*factors) for factors in itertools.product(*operands)]


def simplified(term: sympy.Expr) -> tuple[float, sympy.Expr]:
    """A number and a term whose product is `term` wherever that is real.

    So sqrt(u^3)/u becomes sqrt(u), since the root shows u to be positive; sqrt(u^2) is not u.
    """
    powers = term.as_powers_dict().items()
    if all(base.is_Atom and power.is_Integer for base, power in powers) or term.has(
        sympy.Piecewise
    ):
        return 1.0, term
    positive = _positive_symbols(term)
    assumed = {
        symbol: sympy.Dummy(real=True, positive=symbol in positive or None)
        for symbol in term.free_symbols
    }
    real, plain = term.xreplace(assumed), {dummy: symbol for symbol, dummy in assumed.items()}
    forms = (
        form.xreplace(plain) for form in (real, sympy.expand_log(real), sympy.factor_terms(real))
    )
    products = [_monic(form) for form in forms if not form.is_Add]
    return min(products, key=lambda each: sympy.count_ops(each[1]), default=(1.0, term))


def _positive_symbols(term: sympy.Expr) -> set[sympy.Expr]:
    """Those with an odd power under a root or a logarithm."""
    arguments = [power.base for power in term.atoms(sympy.Pow) if not power.exp.is_Integer]
    arguments += [logarithm.args[0] for logarithm in term.atoms(sympy.log)]
    found = set()
    for factor, rest in map(_split, arguments):
        base, power = rest.as_base_exp()
        if factor.is_positive and base.is_Symbol and power.is_odd:
            found.add(base)
    return found


def _monic(product: sympy.Expr) -> tuple[float, sympy.Expr]:
    factor, term = _split(_with_monic_divisors(product))
    return float(factor), term


def _split(product: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """The constant factor, and the rest."""
    return product.as_independent(*product.free_symbols, as_Add=False)


def _with_monic_divisors(product: sympy.Expr) -> sympy.Expr:
    """-6/(-2 a - 1) as 3/(a + 0.5), so that one formula has one spelling."""

    def monic(power: sympy.Pow) -> sympy.Expr:
        summands = sorted(map(_split, power.base.args), key=lambda s: (s[1] == 1, str(s[1])))
        (lead, first), *others = summands
        base = first + sympy.Add(*(factor / lead * rest for factor, rest in others))
        return lead**power.exp * base**power.exp

    def is_divisor(node: sympy.Expr) -> bool:
        return bool(node.is_Pow and node.base.is_Add and node.exp.is_Integer and node.exp < 0)

    return sympy.Mul(*(monic(f) if is_divisor(f) else f for f in sympy.Mul.make_args(product)))


def _expanded(expression: sympy.Expr) -> sympy.Expr:
    def size(node: sympy.Expr) -> float:
        sizes = [min(size(argument), _MOST_EXPANDED_TERMS) for argument in node.args]
        if node.is_Pow and node.exp.is_Integer:
            return float(sympy.binomial(sizes[0] + abs(node.exp) - 1, abs(node.exp)))
        return float(sum(sizes) if node.is_Add else sympy.prod(sizes))

    if size(expression) >= _MOST_EXPANDED_TERMS:
        return expression
    return sympy.expand(expression, power_exp=False, log=False)
