"""Numbers, names and terms as text and LaTeX."""

from collections.abc import Callable, Mapping

import sympy
from sympy.printing.str import StrPrinter

from .curves import CurveUse, curve_uses

SIGNIFICANT_DIGITS = 4


def number_text(value: float) -> str:
    return f"{value:.{SIGNIFICANT_DIGITS}g}"


def number_latex(value: float) -> str:
    mantissa, _, exponent = number_text(value).partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def term_text(term: sympy.Expr) -> str:
    return TextPrinter().doprint(_with_curves_as_symbols(term)[0])


def term_latex(term: sympy.Expr) -> str:
    term, uses = _with_curves_as_symbols(term)
    names = {symbol: latex_name(symbol.name) for symbol in term.free_symbols}
    for symbol, (name, order, argument) in uses.items():
        names[symbol] = f"{latex_name(name)}{"'" * order}({latex_name(argument.name)})"
    return str(sympy.latex(rounded(term), symbol_names=names))


def sum_text(terms: Mapping[sympy.Expr, float]) -> str:
    return _sum(terms, number_text, term_text, " ")


def sum_latex(terms: Mapping[sympy.Expr, float]) -> str:
    return _sum(terms, number_latex, term_latex, r"\,")


def _sum(
    terms: Mapping[sympy.Expr, float],
    number: Callable[[float], str],
    show: Callable[[sympy.Expr], str],
    gap: str,
) -> str:
    text = ""
    for term, weight in terms.items():
        sign = (" - " if weight < 0 else " + ") if text else "-" * (weight < 0)
        factor, shown = number(abs(weight)), "" if term == 1 else show(term)
        if shown.startswith("1/"):
            shown = shown[1:]
        elif shown:
            factor = "" if factor == "1" else factor + gap
        text += sign + factor + shown
    return text or "0"


class _FirstFactor(sympy.Symbol):  # type: ignore[misc]
    """A curve, which starts a product: D(u) u_xx."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 2, -1, cls.__name__  # after numbers


def _with_curves_as_symbols(term: sympy.Expr) -> tuple[sympy.Expr, dict[sympy.Symbol, CurveUse]]:
    uses = curve_uses(term)
    symbols = {
        node: _FirstFactor(f"{name}{"'" * order}({argument.name})")
        for node, (name, order, argument) in uses.items()
    }
    return term.xreplace(symbols), {symbols[node]: use for node, use in uses.items()}


def rounded(expression: sympy.Expr) -> sympy.Expr:
    floats = expression.atoms(sympy.Float)
    return expression.xreplace({f: sympy.Float(f, SIGNIFICANT_DIGITS) for f in floats})


def latex_name(name: str) -> str:
    """A name such as u_xx or alpha is typeset; anything else is escaped and stays text."""
    if name.isidentifier() and name.count("_") <= 1 and "_" not in name[0] + name[-1]:
        base, _, subscript = name.partition("_")
        head = sympy.latex(sympy.Symbol(base))
        if len(base) > 1 and head != "\\" + base:
            head = rf"\mathrm{{{base}}}"
        return head + (f"_{{{subscript}}}" if subscript else "")
    special = {"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"\sim ", " ": r"\ "}
    escaped = (special.get(c, "\\" + c if c in "#$%&_{}" else c) for c in name)
    return rf"\mathrm{{{''.join(escaped)}}}"


class TextPrinter(StrPrinter):
    """Products with spaces and powers with carets, as in `u^2 u_x`."""

    def _print_Float(self, number: sympy.Float) -> str:
        return number_text(float(number))

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return str(symbol.name).replace("*", "\0")

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        if power.exp.is_Number and power.exp < -1:
            return f"1/{super()._print_Pow(power.base**-power.exp, rational)}"
        return str(super()._print_Pow(power, rational))

    def doprint(self, expr: sympy.Expr) -> str:
        return str(super().doprint(expr)).replace("**", "^").replace("*", " ").replace("\0", "*")
