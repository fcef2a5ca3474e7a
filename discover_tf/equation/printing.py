"""Numbers, names and terms as text and LaTeX."""

import sympy
from sympy.printing.str import StrPrinter

SIGNIFICANT_DIGITS = 4


def number_text(value: float) -> str:
    return f"{value:.{SIGNIFICANT_DIGITS}g}"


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
