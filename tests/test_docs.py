"""Each page's Python examples run in order, and print what the page shows."""

import re
from pathlib import Path

import numpy as np
import pytest
from conftest import published

import discover_tf as kd
from discover_tf.train import Search

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.S)
WHOLE = ["README.md", "docs/tutorial.md", "docs/extending.md", "docs/reports.md", "docs/sweeps.md"]
WHOLE += ["docs/open_form.md"]
WITH_GIVEN = ["docs/usage.md", "docs/config.md", "docs/noise.md", "docs/cluster.md"]
WITH_GIVEN += ["docs/knowledge.md"]
# These need a GPU, minutes of training, or files that only the reader has.
COMPILED = ["docs/gpu.md", "docs/pinn.md", "docs/files.md", "docs/original.md"]
COMPILED += ["docs/systems.md", "docs/laboratory.md"]


def outline(text):
    """Last digits differ between machines."""
    return [re.sub(r"-?\d[\d.e+-]*", "#", " ".join(line.split())) for line in text.splitlines()]


def given():
    """What the reference pages take as given."""
    data = kd.load_dataset("demo-burgers")
    np.savez("run.npz", **data.coords, **data.fields)
    table = {"X": np.eye(4)[:, :2], "y": np.arange(4)}
    return {"kd": kd, "data": data, **data.coords, **data.fields, **table}


@pytest.mark.parametrize("page", WHOLE + WITH_GIVEN)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    published("burgers")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    if page in WITH_GIVEN:  # their long searches are cut short
        names |= given()
        monkeypatch.setattr(Search, "_time_limit", lambda search, _: "max_seconds")
    for code, shown in EXAMPLE.findall((ROOT / page).read_text("utf-8")):
        exec(code, names)
        printed = capsys.readouterr().out
        assert not shown or outline(printed) == outline(shown)


def test_no_page_is_left_out():
    pages = {path for path in ROOT.glob("docs/*.md") if "```python" in path.read_text("utf-8")}
    assert pages == {ROOT / page for page in WHOLE[1:] + WITH_GIVEN + COMPILED}
    for page in COMPILED:
        for code, _ in EXAMPLE.findall((ROOT / page).read_text("utf-8")):
            compile(code, page, "exec")
