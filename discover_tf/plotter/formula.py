"""The equation itself: typeset, as a tree, and term by term."""

import re
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import sympy
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from ..equation import Equation
from ..equation.curves import curve_uses
from ..equation.printing import latex_name, number_text
from .style import BLUE, DPI, GREY, HALF_WIDTH, INK, ORANGE, WIDTH, annotate, canvas

TIMES = "\N{MULTIPLICATION SIGN}"
_LINE_LENGTH = 110  # characters of LaTeX
_GAP = 0.18  # inches
_LAST_MATH_LETTER = "\u04ff"  # the math fonts end with Cyrillic
_MOST_BARS = 20


def equation_figure(equation: Equation, forms: Sequence[str] = ()) -> Figure:
    """`forms` are the ways to write it, in LaTeX; by default the expanded one."""
    forms = forms or [equation.to_latex()]
    formulas = [_typeset(line, equation) for form in forms for line in _lines(form)]
    lines = list(filter(None, formulas)) if all(formulas) else textwrap.wrap(str(equation), 70)
    figure = Figure((WIDTH, 1), DPI)
    look = {"fontsize": 22, "color": INK, "ha": "center", "va": "top", "math_fontfamily": "stix"}
    texts = [figure.text(0.5, 0, line, look, parse_math=all(formulas)) for line in lines]
    # Stacked by their measured heights, since fractions make some lines tall.
    boxes = [text.get_window_extent() for text in texts]
    *tops, height = accumulate((box.height / DPI + _GAP for box in boxes), initial=_GAP)
    figure.set_size_inches(max(WIDTH, *(box.width / DPI + 2 * _GAP for box in boxes)), height)
    for text, top in zip(texts, tops, strict=True):
        text.set_y(1 - top / height)
    return figure


def _lines(latex: str) -> list[str]:
    """Broken before a top-level sign, once a line is long."""
    lines, depth = [""], 0
    for piece in re.findall(r"\\left|\\right|\\.| [-+] |.", latex, re.DOTALL):
        depth += (piece in ("{", r"\left")) - (piece in ("}", r"\right"))
        if piece in (" + ", " - ") and depth == 0 and len(lines[-1]) > _LINE_LENGTH:
            lines.append("")
        lines[-1] += piece
    return lines


def _typeset(latex: str, equation: Equation) -> str | None:
    """Mathtext for `latex`, or None if it is beyond mathtext, which knows only part of LaTeX."""
    for name in (equation.lhs, *equation.symbols()):
        if not name.isidentifier():  # in math mode, punctuation would be spaced as operators
            escaped = re.sub(r"[\\${}]", r"\\\g<0>", name)
            latex = latex.replace(latex_name(name), rf"\text{{{escaped}}}")
    if max(latex) > _LAST_MATH_LETTER:
        return None
    formula = "$" + latex.replace(r"\frac", r"\dfrac") + "$"
    try:
        MathTextParser("path").parse(formula)
    except (ValueError, RecursionError):
        return None
    return formula


def contributions_figure(equation: Equation, contributions: tuple[float, ...]) -> Figure:
    bars = sorted(zip(contributions, equation.terms, strict=True), key=lambda bar: -bar[0])
    sizes, terms = zip(*bars[:_MOST_BARS], strict=True)
    figure, (panel,) = canvas(width=HALF_WIDTH, height=max(2.6, 0.8 + 0.4 * len(terms)))
    drawn = panel.barh(range(len(terms)), sizes, 0.55, color=BLUE)
    panel.bar_label(drawn, fmt="{:.3g}", padding=3, fontsize=9, color=INK)
    texts = [textwrap.fill(equation.term_text(term), 26, max_lines=2) for term in terms]
    panel.set_yticks(range(len(terms)), texts, fontsize=10, parse_math=False)
    spare = max(0, 3 - len(terms)) / 2
    panel.set(xlim=(0, 1.25 * max(sizes) or 1), ylim=(len(terms) - 0.5 + spare, -0.5 - spare))
    annotate(panel, x=f"size of the term over that of {equation.lhs}")
    return figure


class _Node(NamedTuple):
    label: str
    children: list["_Node"]

    @property
    def height(self) -> int:
        return 1 + max((child.height for child in self.children), default=0)

    @property
    def width(self) -> int:
        """In characters, with room around each label."""
        return max(len(self.label) + 3, sum(child.width for child in self.children))


def tree_figure(equation: Equation) -> Figure:
    """The terms as the equation prints them, each under its coefficient."""
    terms = [
        _Node(number_text(weight), [])
        if term == 1
        else _Node(f"{number_text(weight)} {TIMES}", [_node(term)])
        for term, weight in equation.terms.items()
    ]
    root = terms[0] if len(terms) == 1 else _Node("+" if terms else "0", terms)
    size = max(HALF_WIDTH, 0.1 * root.width), max(2.6, 0.42 * root.height)
    figure = Figure(size, DPI * min(1, 2 * WIDTH / max(size)))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-1, root.width + 1), ylim=(root.height - 0.5, -0.5))
    panel.set_axis_off()
    _draw_tree(panel, root, root.width / 2, 0)
    return figure


def _node(expression: sympy.Expr) -> _Node:
    above, below = sympy.fraction(expression, exact=True)
    if expression in curve_uses(expression):
        return _Node(Equation.term_text(expression), [])
    if isinstance(expression, sympy.Function) and len(expression.args) == 1:
        return _Node(expression.func.__name__, [_node(expression.args[0])])
    if expression.is_Add:
        return _Node("+", list(map(_node, expression.as_ordered_terms())))
    if below != 1 and not expression.is_number:
        return _Node("/", [_node(above), _node(below)])
    if expression.is_Mul:
        return _Node(TIMES, list(map(_node, expression.as_ordered_factors())))
    if expression.is_Pow and not expression.base.is_Atom:
        base, power = _node(expression.base), expression.exp
        return _Node("sqrt", [base]) if power == sympy.S.Half else _Node("^", [base, _node(power)])
    return _Node(Equation.term_text(expression), [])


def _draw_tree(panel: Axes, node: _Node, x: float, depth: int) -> None:
    fill, edge = ("#e3eefa", BLUE) if node.children else ("#fdeee2", ORANGE)
    box = {"boxstyle": "round,pad=0.3", "facecolor": fill, "edgecolor": edge, "linewidth": 0.8}
    panel.text(x, depth, node.label, ha="center", va="center", bbox=box, parse_math=False)
    left = x - sum(child.width for child in node.children) / 2
    for child in node.children:
        centre, left = left + child.width / 2, left + child.width
        panel.plot([x, centre], [depth, depth + 1], color=GREY, linewidth=1)
        _draw_tree(panel, child, centre, depth + 1)
