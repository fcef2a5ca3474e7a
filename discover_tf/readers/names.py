"""What the names that people give to axes and arrays usually mean."""

import re
from collections.abc import Iterable

# The two kinds of axis that are neither space nor time.
RUN, CHANNEL = "sample", "channel"

_TIME = ("t", "time", "tt", "times", "ts", "tspan", "tau", "timestamp", "datetime", "date")
SPELLINGS = {**{a: (a, a * 2, f"{a}s", f"{a}grid") for a in "xyz"}, "t": _TIME}
DOUBTFUL_TIMES = ("T", "Ts", "tau")  # as often a temperature or a stress
_FURTHER = {
    RUN: r"(sample|run|trajector(y|ie)|traj|batch|member|ens|ensemble|reali[sz]ation|replicate"
    r"|trial|experiment|case|seed|number)s?([_ ]?(id|index|no|number))?",
    CHANNEL: r"(channel|component|comp|field|variable|var|vector|direction|dim)s?|species",
}
_AFFIXES = (
    r"saved?|eval|vec(tor)?|arr(ay)?|val(ue)?s?|p(oin)?ts|list|span|out|star|mesh|grid|axis|range"
    r"|pos(ition)?|cent(er|re)s|nodes|coords|data"
)
_UNITS = r"[mun]?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|days?|years?|[kcmuµn]?m|px"


def usual_axis(name: str) -> str | None:
    """The "x", "y", "z" or "t" that a name such as "XX", "time" or "x-coordinate" stands for."""
    name = name.casefold().removesuffix("coordinate").removesuffix("coord").rstrip("_- ")
    return next((axis for axis, names in SPELLINGS.items() if name in names), None)


def loose_axis(name: str, any_suffix: bool) -> tuple[str, str] | None:
    """The axis and the rest of a name such as "t_save", "xVec", "x_mm" or "valid_time"."""
    known = rf"[-_. ]?(?:{_AFFIXES})|[-_. ](?:{_UNITS})" + r"|[-_. ].+" * any_suffix
    for pattern in (
        rf"(?P<axis>[xyzXYZt]|(?i:time))(?i:{known})",
        rf"(?i:(?:{_AFFIXES})[-_. ](?P<axis>[xyzt]))",
        r"(?:.+[-_. ]|.*[a-z](?=T))(?P<axis>[tT]ime|TIME)s?",
    ):
        if match := re.fullmatch(pattern, name):
            rest = name[: match.start("axis")] + name[match.end("axis") :]
            return match["axis"][0].lower(), rest.casefold()
    return None


def further_axis(name: str) -> str | None:
    """RUN or CHANNEL, for a name such as "trajectory" or "component"."""
    return next((k for k, names in _FURTHER.items() if re.fullmatch(names, name.casefold())), None)


def differentiated(name: str, others: Iterable[str], axes: Iterable[str]) -> str | None:
    """The one of `others` whose derivative `name` spells: du, u_t, uxx, dudt, d2u/dx2, u_dot."""
    axis = "|".join(map(re.escape, {*axes, "t", "time"}))
    for other in others:
        u = re.escape(other)
        forms = (
            rf"[d∂]\^?\d?_?{u}(?:(?:[_/ ]?[d∂]|_)(?:{axis})\^?\d?)*",
            rf"{u}_?(?:(?:{axis})+|d?dot|prime|'+)",
            rf"[d∂](?:{axis})+_?{u}",
        )
        if re.fullmatch("|".join(forms), name, re.IGNORECASE):
            return other
    return None
