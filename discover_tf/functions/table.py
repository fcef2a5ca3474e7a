"""The pointwise operators. Kernels, constant fitting, printing and simulation derive from here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ..errors import DiscoverError
from .formula import fold


@dataclass(frozen=True)
class Operator:
    """An operator of `a`, or of `a` and `b`. Formulas are text, in SymPy's notation.

    `form` may also be given as a function of SymPy symbols. numba compiles `function`, which must
    agree with it. An operator of your own needs no other field, and takes only `weight`.
    """

    name: str
    form: str
    function: Callable[..., float] | None = field(default=None, compare=False)  # else the form
    _: KW_ONLY
    weight: int = 4  # in the original's measure of complexity
    slopes: tuple[str, ...] = ()  # by a, then by b; `f` is the operator's value
    power: int = 0  # if it is a^power, up to its sign
    degree: float = 0  # otherwise, if scaling `a` by c scales it by c^degree
    inverse: str = ""
    undefined: str = ""  # what it does where it is not finite, if that is no overflow
    # For the reference codes' guards:
    underflows: bool = False  # it is never 0 unless an operand is
    kd: str = ""
    protected: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.form, str):
            object.__setattr__(self, "form", _as_text(self.form))

    @property
    def arity(self) -> int:
        return 1 + fold(self.form, lambda leaf: leaf == "b", lambda _, found: any(found))


def _as_text(form: Any) -> str:
    """Of a SymPy expression, or of a function that makes one."""
    import sympy

    if not callable(form) or isinstance(form, sympy.Symbol):
        return str(form)
    for operands in (["a"], ["a", "b"]):
        with suppress(TypeError, AttributeError):
            return str(form(*map(sympy.Symbol, operands)))
    raise DiscoverError(
        "a form must be text, or take one or two SymPy symbols; use sympy.exp, not np.exp"
    )


def _power(n: int) -> Operator:
    return Operator(
        f"n{n}",
        f"power(a, {n})",
        weight=min(n, 3),
        slopes=(f"{n} * a**{n - 1}",),
        power=n,
        inverse="sqrt" * (n == 2),
        underflows=True,
        kd=f"power(clip(a, 1e6), {n})" * (n < 4),
        protected=f"where(abs(a) < 1e6, power(a, {n}), 0)" * (n < 5),
    )


# A row's position gives its code, which decides the order of terms in a fit and so the last digits
# of a reward. Add rows at the end.
# fmt: off
TABLE = (
    Operator("add", "a + b", slopes=("1", "1"), weight=1),
    Operator("sub", "a - b", slopes=("1", "-1"), weight=1),
    Operator("mul", "a * b", slopes=("b", "a"), weight=1, underflows=True),
    Operator("div", "a / b", slopes=("1 / b", "-f / b"), weight=2, underflows=True,
             undefined="divides by zero, or leaves the range of floating point,",
             kd="a / (b + where(b >= 0, FLOOR, -FLOOR))",
             protected="where(abs(b) > 1e-3, a / b, 1)"),
    *map(_power, (2, 3, 4, 5)),
    Operator("neg", "-a", slopes=("-1",), weight=1, power=1, inverse="neg"),
    Operator("abs", "abs(a)", slopes=("f / a",), weight=2, degree=1),
    Operator("inv", "1 / a", slopes=("-f * f",), weight=2, power=-1, inverse="inv", underflows=True,
             undefined="divides by zero", protected="where(abs(a) > 1e-3, 1 / a, 0)"),
    Operator("sqrt", "sqrt(a)", slopes=("0.5 / f",), degree=0.5, inverse="n2",
             undefined="takes the root of a negative value", protected="sqrt(abs(a))"),
    Operator("exp", "exp(a)", slopes=("f",), inverse="log", underflows=True,
             kd="exp(clip(a, 50.0))", protected="where(a < 100, exp(a), 0)"),
    Operator("expneg", "exp(-a)", slopes=("-f",), underflows=True,
             kd="exp(clip(-a, 50.0))", protected="where(a > -100, exp(-a), 0)"),
    Operator("log", "log(a)", slopes=("1 / a",), inverse="exp",
             undefined="takes the logarithm of a value that is not positive",
             kd="log(where(abs(a) < FLOOR, FLOOR, abs(a)))",
             protected="where(abs(a) > 1e-3, log(abs(a)), 0)"),
    Operator("logabs", "log(abs(a))", slopes=("1 / a",), undefined="takes the logarithm of zero",
             kd="log(where(abs(a) < FLOOR, FLOOR, abs(a)))",
             protected="where(abs(a) > 1e-3, log(abs(a)), 0)"),
    Operator("sin", "sin(a)", slopes=("cos(a)",), weight=3),
    Operator("cos", "cos(a)", slopes=("-sin(a)",), weight=3),
    Operator("tan", "tan(a)", slopes=("1 + f * f",)),
    Operator("tanh", "tanh(a)", slopes=("1 - f * f",)),
    Operator("sigmoid", "1 / (1 + exp(-a))", slopes=("f * (1 - f)",), underflows=True,
             protected="where(a > -100, 1 / (1 + exp(-a)), 1)"),
    Operator("pow", "a**b", slopes=("b * a**(b - 1)", "f * log(a)"), underflows=True,
             undefined="takes a fractional power of a negative value, or overflows,"),
    Operator("asin", "asin(a)", slopes=("1 / sqrt(1 - a * a)",),
             undefined="takes the arcsine of a value beyond 1"),
    Operator("atan", "atan(a)", slopes=("1 / (1 + a * a)",)),
    Operator("sinh", "sinh(a)", slopes=("cosh(a)",)),
    Operator("cosh", "cosh(a)", slopes=("sinh(a)",)),
)
# fmt: on
