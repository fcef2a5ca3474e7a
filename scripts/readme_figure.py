"""Fit demo-uptake, integrate the equation found, and draw both as docs/example.png."""

from pathlib import Path

import discover_tf as kd
from discover_tf.plotter.maps import View, comparison_figure

TARGET = Path(__file__).parents[1] / "docs/example.png"


def main() -> None:
    data = kd.load_dataset("demo-uptake")
    result = kd.Model(seed=0).fit(data).result_
    simulation = result.simulate(tolerance=1e-8)
    figure = comparison_figure(
        View(data.coords, data.units),
        ["Data", "Discovered equation, integrated"],
        data.fields["u"],
        simulation.fields["u"],
        may_be_log=False,
    )
    figure.suptitle(f"${result.best.equation.to_latex()}$", fontsize=18, math_fontfamily="stix")
    figure.savefig(TARGET, dpi=100, pil_kwargs={"optimize": True})
    print(f"{result.headline()}\n{simulation.message}\n{TARGET}: {TARGET.stat().st_size} bytes")


if __name__ == "__main__":
    main()
