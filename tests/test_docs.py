"""Each page's Python examples run in order, and print what the page shows."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import published

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.S)
# What the reference pages take as given. Long searches are cut short.
GIVEN = """
import numpy as np, discover_tf as kd
from discover_tf.train import Search
data = kd.load_dataset("demo-burgers")
x, t, u, X, y = *data.coords.values(), data.fields["u"], np.eye(4)[:, :2], np.arange(4)
np.savez("run.npz", x=x, t=t, u=u)
Search._time_limit = lambda search, _: "max_seconds" if len(search.history) > 1 else None
"""
WHOLE = ["README.md", "docs/tutorial.md", "docs/extending.md", "docs/reports.md", "docs/sweeps.md"]
WITH_GIVEN = ["docs/usage.md", "docs/config.md", "docs/noise.md", "docs/cluster.md"]
# These need a GPU, minutes of training, or files that only the reader has.
COMPILED = ["docs/gpu.md", "docs/pinn.md", "docs/files.md", "docs/original.md"]


def outline(text):
    """Last digits differ between machines."""
    return [re.sub(r"-?\d[\d.e+-]*", "#", " ".join(line.split())) for line in text.splitlines()]


@pytest.mark.parametrize("page", WHOLE + WITH_GIVEN)
def test_the_examples_run(page, tmp_path):
    published("burgers")
    code, shown = zip(*EXAMPLE.findall((ROOT / page).read_text("utf-8")), strict=True)
    command = [sys.executable, "-c", GIVEN * (page in WITH_GIVEN) + "\n".join(code)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line in outline("".join(shown)):
        assert line == "..." or line in outline(done.stdout)


def test_no_page_is_left_out():
    pages = {path for path in ROOT.glob("docs/*.md") if "```python" in path.read_text("utf-8")}
    assert pages == {ROOT / page for page in WHOLE[1:] + WITH_GIVEN + COMPILED}
    for page in COMPILED:
        for code, _ in EXAMPLE.findall((ROOT / page).read_text("utf-8")):
            compile(code, page, "exec")
