"""Nothing that the product did not write is replaced, unless that is forced."""

import base64
import shutil
import subprocess
from pathlib import Path

import pytest

import discover_tf as kd
from discover_tf.run import main
from discover_tf.runtime import derived
from discover_tf.task.pde import download

STORED = Path(__file__).parent / "stored"
RESULT = str(STORED / "table_v1.json")
SPEC = {"data": "demo-burgers"}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mine(name):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


def test_the_rule(monkeypatch):
    files = derived.DerivedFiles(Path("out"), lambda _: False, force=False)
    files.write({"a": b"1", "b": b"1"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(derived, "replacing", lambda _: 1 / 0)
        files.write({"a": b"a crash"})
    files.write({"a": b"2"})
    edited = mine("out/b")
    with pytest.raises(kd.DiscoverError, match=r"^b in out .*force"):
        files.write({"a": b"3", "b": b"3"})
    assert (Path("out/a").read_text(), edited.read_text()) == ("2", "mine")
    derived.DerivedFiles(Path("out"), lambda _: False, force=True).write({"b": b"4"})
    files.write({"b": b"5"})
    assert edited.read_text() == "5"


@pytest.mark.parametrize("name", ["table.csv", "summary.csv", "summary.png", "sweep.json"])
def test_a_sweep_refuses_before_it_runs(name):
    Path("out/runs").mkdir(parents=True)
    path = mine(f"out/{name}")
    with pytest.raises(kd.DiscoverError, match=name):
        kd.run_sweep(SPEC, "out")
    assert (path.read_text(), len(list(Path("out").rglob("*")))) == ("mine", 2)


def test_the_tables_of_a_sweep_by_0_2_0_are_ours_until_edited():
    shutil.copytree(STORED / "sweep_v1", "out")
    kd.SweepResult.load("out").write().write()
    assert Path("out/discovery.pdf").exists()
    Path("out/table.csv").write_text(edited := Path("out/table.csv").read_text() + "a note\n")
    with pytest.raises(kd.DiscoverError, match=r"table\.csv"):
        kd.merge_sweep(SPEC, "out")
    assert Path("out/table.csv").read_text() == edited
    assert len(kd.merge_sweep(SPEC, "out", force=True).table) == 1


@pytest.mark.parametrize("name", ["parity.png", "report.html"])
def test_a_report_refuses(name, capsys):
    path = mine(f"out/{name}")
    with pytest.raises(kd.DiscoverError, match=name):
        kd.VizEngine("out", formats="png").render_all(kd.Result.load(RESULT))
    assert main(["fit", "demo-burgers", "--report", "out"]) == 2
    assert (capsys.readouterr().out, list(Path("out").iterdir())) == ("", [path])
    command = ["report", RESULT, "-o", "out", "--formats", "png"]
    assert (main(command), path.read_text()) == (2, "mine")
    assert (main([*command, "--force"]), main(command)) == (0, 0)


def test_a_report_by_0_2_0_owns_the_figures_that_it_embeds():
    engine, result = kd.VizEngine("out", formats="png"), kd.Result.load(RESULT)
    mine("out/parity.png").write_bytes(b"ours")
    image = f'<img src="data:image/png;base64,{base64.b64encode(b"ours").decode()}">'
    Path("out/report.html").write_text(f"{image}<footer>discover_tf 0.2.0</footer>")
    other = mine("out/tree.png")
    with pytest.raises(kd.DiscoverError, match=r"^tree\.png in"):
        engine.render_all(result)
    other.unlink()
    assert kd.__version__ in engine.render_all(result).read_text("utf-8")


def test_saving_replaces_only_a_result():
    result, path = kd.Result.load(RESULT), mine("data.json")
    with pytest.raises(kd.DiscoverError, match="is not a result"):
        result.save(path)
    assert path.read_text() == "mine"
    result.save(path, force=True)
    result.save(path)
    assert main(["fit", "demo-burgers", "--save", str(path)]) == 2


def test_a_file_that_appears_during_a_fit_is_kept(monkeypatch):
    def fit(model, *_arguments, **_options):
        model._result, _ = kd.Result.load(RESULT), mine("run.json")

    monkeypatch.setattr(kd.Model, "fit", fit)
    assert main(["fit", "demo-burgers", "--save", "run.json"]) == 0
    assert Path("run.json").read_text() == "mine"
    assert kd.Result.load("run-1.json").equation


def test_a_run_leaves_the_users_copies_and_notes():
    def fit(generations):
        options = {"checkpoint_dir": "ck", "checkpoint_every": 1, "log_dir": "log"}
        model = kd.Model(generations=generations, batch_size=60, verbose=False, **options)
        model.fit(kd.load_dataset("demo-burgers"))

    fit(1)
    kept = [mine("ck/checkpoint-1-000000001 copy.npz"), mine(*Path("log").glob("*_hof.csv"))]
    fit(5)
    assert [path.read_text() for path in kept] == ["mine"] * 2


@pytest.fixture
def no_cache(monkeypatch):
    monkeypatch.setenv("DISCOVER_TF_DATA", "cache")


def test_the_data_cache_replaces_nothing_and_may_be_full(no_cache, monkeypatch):
    monkeypatch.setattr(download, "_downloaded", lambda: {"KdV_equation.mat": b"published"})
    mine("cache")
    assert download.published_file("KdV_equation.mat").read() == b"published"
    Path("cache").unlink()
    mine("cache/KdV_equation.mat")
    download.fetch()
    assert {path.read_text() for path in Path("cache").iterdir()} == {"mine", "published"}


def test_a_failed_download_names_its_cause(no_cache, monkeypatch):
    stderr = (
        "WARNING: Retrying after connection broken by 'Name or service not known'\n"
        "ERROR: No matching distribution found for sail-kd==0.9.0\n\n"
        "[notice] A new release of pip is available\n[notice] To update, run: pip install -U pip\n"
    )
    failed = subprocess.CompletedProcess([], 1, "", stderr)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    with pytest.raises(kd.DiscoverError, match=r"service not known.*No matching") as caught:
        kd.load_dataset("kdv")
    assert "notice" not in str(caught.value)
