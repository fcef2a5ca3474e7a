"""Files as other projects lay them out: further axes, containers, series and conventions."""

import gzip
import json
import os
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from conftest import heat
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import netcdf_file, savemat
from test_readers import POINTS, T, U, X, check, csv, in_scratch_folder, npz, refused  # noqa: F401

import discover_tf as kd
from discover_tf import load
from discover_tf.core_pde import make_problems
from discover_tf.readers import limits
from discover_tf.run import main

Y = np.arange(5.0)
PLANES = U[:, None] + 100 * Y[:, None]  # (x, y, t)
RUNS = np.array([U + run for run in range(6)])  # (sample, x, t)


def check_runs(runs, expected=RUNS, **options):
    for run, u in zip(runs, expected, strict=True):
        check(run, u, **options)


def h5(arrays, **attributes):
    with h5py.File("run.h5", "w") as file:
        file.update(arrays)
        for key, each in attributes.items():
            file[key].attrs.update(each)
    return "run.h5"


def nc(values, t=T, time_attributes=None, **attributes):
    with netcdf_file("run.nc", "w") as file:
        for name, axis in (("x", X), ("time", t)):
            file.createDimension(name, len(axis))
            file.createVariable(name, "d", (name,))[:] = axis
        file.createVariable("u", values.dtype, ("x", "time"))[:] = values
        for name, each in (("u", attributes), ("time", time_attributes or {})):
            for key, value in each.items():
                setattr(file.variables[name], key, value)
    return "run.nc"


def fitted(capsys, *arguments):
    short = ["--generations", "2", "--set", "attention=false", "--set", "open_form=false"]
    assert main(["fit", *arguments, *short, "--json", "--quiet"]) == 0
    first = json.loads(capsys.readouterr().out)
    return [each["equation"] for each in (first, *first["others"])]


PACKED = (4 * U).astype("i2")


@pytest.mark.parametrize(
    ("stored", "attributes"),
    [
        (-32767, {}),
        (500, {"valid_range": np.array([0, 100], "i2")}),
        (-1, {"valid_min": np.int16(0)}),
        (101, {"valid_max": np.int16(100)}),
        (101, {"valid_max": np.float32(25)}),
    ],
)
def test_netcdf_values_that_are_missing(stored, attributes):
    values, expected = PACKED.copy(), U.copy()
    values[1, 1], expected[1, 1] = stored, np.nan
    path = nc(values, scale_factor=0.25, **attributes)
    check(load(path), expected)
    for options in ({}, {"decode_cf": False}):
        with xr.open_dataset(path, engine="scipy", **options) as dataset:
            check(load(dataset.load()), expected)


def test_the_default_fill_is_data_where_netcdf_says_so():
    assert load(nc(np.full(U.shape, -127, "i1"))).fields["u"].min() == -127
    assert load(nc(np.full(U.shape, -32767, "i2"), _FillValue=np.int16(0))).fields["u"].max() < 0
    assert load(h5({"x": X, "t": T, "u": np.full(U.shape, 65535, "u2")})).fields["u"].min() > 0


def test_hdf5_is_decoded_as_netcdf_is():
    values, expected = PACKED.copy(), U + 2
    values[0, 0], expected[0, 0] = -9, np.nan
    packing = {"_FillValue": np.array([-9], "i2"), "scale_factor": 0.25, "add_offset": [2.0]}
    clock = {"units": np.bytes_("hours since 2024-01-01")}
    check(load(h5({"x": X, "t": T, "u": values}, u=packing, t=clock)), expected, t=3600 * T)


@pytest.mark.parametrize(
    ("attributes", "unit", "step"),
    [
        ({"units": "months since 1960-01-01"}, "months", 1),
        ({"units": "years since 0000-01-01", "calendar": "noleap"}, "years", 1),
        ({"units": "days since 0000-01-01"}, "s", 86400),
        ({"units": "months since 1960-01-01", "calendar": "360_day"}, "s", 30 * 86400),
    ],
)
def test_calendars(attributes, unit, step):
    data = load(nc(U, np.array([5, 6, 7]), attributes))
    check(data, t=step * np.arange(3))
    assert data.units["t"] == unit


@pytest.mark.parametrize("name", ["du", "u_t", "ut", "dudt", "du_dx", "u_xx", "u_dot", "d2u/dx2"])
def test_a_stored_derivative_is_left_out_with_a_remark(name):
    table = POINTS.assign(**{name: 10.0})
    for source in [table] + [npz(x=X, t=T, u=U, **{name: 0 * U})] * ("/" not in name):
        check(data := load(source))
        assert name in data.remarks[0]
        assert list(load(source, fields={"u": "u", "w": name}).fields) == ["u", "w"]
    assert list(load(POINTS.assign(dv=1.0, u2=2.0)).fields) == ["u", "dv", "u2"]


def test_latitude_and_longitude_get_a_remark(tmp_path):
    data = heat(np.linspace(0, 6, 40), np.linspace(0, 2, 30))
    coords = {"lon": data.coords["x"], "time": data.coords["t"]}
    source = xr.Dataset({"u": (("lon", "time"), data.fields["u"])}, coords)
    result = kd.Model(required_terms=["u_lonlon"], max_terms=1).fit(load(source)).result_
    page = kd.VizEngine(tmp_path, formats="png").render_all(result).read_text("utf-8")
    assert "lon is treated as flat" in str(result)
    assert "lon is treated as flat" in page
    assert heat(units={"x": "degrees_east"}).remarks


def test_era5s_temperature_is_no_time():
    time = np.datetime64("2024-01-01") + np.arange(3).astype("m8[s]")
    dims = "valid_time", "level", "latitude", "longitude"
    cube = np.stack([PLANES.T, 2 * PLANES.T], axis=1)
    coords = dict(zip(dims, (time, [500, 850], Y, X), strict=True)) | {"number": 0}
    source = xr.Dataset({"t": (dims, cube), "z": (dims, -cube)}, coords)
    source.to_netcdf("era5.nc", engine="h5netcdf")
    rows = source.isel(level=1).drop_vars(["z", "level", "number"]).to_dataframe().reset_index()
    data = load("era5.nc", select="level=1")
    assert data.left_sides == ("T_t", "z_t")
    from_rows = load(rows.rename(columns={"latitude": "y", "longitude": "x"}))
    assert_array_equal(from_rows.fields["T"], 2 * PLANES)
    assert_array_equal(data.fields["T"], 2 * PLANES.transpose(1, 0, 2))


@pytest.mark.parametrize("names", [("x", "t_save"), ("xVec", "tVec"), ("x_cells", "t_frames")])
def test_looser_names_of_coordinates(names):
    check(load(npz(**dict(zip(names, (X, T), strict=True)), u=U, t_end=0.5)))


def test_a_first_axis_holds_runs_and_a_last_one_fields():
    check_runs(runs := load(npz(x=X, t=T, u=RUNS)))
    assert "--axes channel,x,t" in runs[0].remarks[0]
    assert list(load("run.npz", axes="channel,x,t").fields) == [f"u{n}" for n in range(1, 7)]
    pair = np.stack([RUNS, -RUNS], axis=-1)
    runs = load(npz(x=X, t=T, p=RUNS, w=pair), select="sample=1::2")
    assert [list(run.fields) for run in runs] == [["p", "w1", "w2"]] * 3
    assert_array_equal(runs[1].fields["w2"], -RUNS[3])
    check_runs(load("run.npz", fields="u=w2"), -RUNS)
    assert list(load("run.npz", fields="v=w", select="run=0").fields) == ["v1", "v2"]


def test_a_doubtful_axis_is_refused_with_the_option_to_type():
    path = npz(x=X, t=T, u=RUNS.transpose(1, 0, 2))
    refused("--axes x,sample,t.*--axes x,channel,t", path)
    check_runs(load(path, axes="x,sample,t"))
    refused("if it is space", npz(x=X, t=T, depth=np.arange(6), u=RUNS))
    refused("--axes sample,x,t", npz(x=X, t=T, u=RUNS[:3]))
    check(data := load(npz(x=X, t=T, u=U, history=RUNS)))
    assert "'history'" in data.remarks[0]


def test_named_further_axes():
    values = np.stack([RUNS, -RUNS])
    coords = {"x": X, "time": T, "member": np.arange(6), "component": ["a", "b"]}
    source = xr.Dataset({"w": (("component", "member", "x", "time"), values)}, coords)
    assert list(load(source)[0].fields) == ["a", "b"]
    check_runs(load(source, fields={"u": "b"}), -RUNS)
    other = source.drop_vars("member").rename(member="depth")
    refused("--select depth=0", other)
    check(load(other, select={"depth": 2}, fields="u=a"), RUNS[2])


def test_a_column_tells_runs_apart():
    rows = pd.concat(POINTS.assign(u=u.ravel(), run=f"no. {n}") for n, u in enumerate(RUNS))
    check_runs(load(csv(rows.to_csv(index=False))))
    check(load(rows.assign(run=np.repeat(np.arange(6), 12)), select="run=-1"), RUNS[-1])
    refused("data row 73 has just one time", pd.concat([rows, rows[:1].assign(run="no 1")]))
    scattered = rows.assign(
        **dict(zip("xt", np.random.default_rng(0).random((2, 72)), strict=True))
    )
    assert [run.size for run in load(scattered)] == [12] * 6
    assert list(load(POINTS.assign(sample=4 * POINTS.t)).fields) == ["u", "sample"]


def test_selections():
    path = npz(x=X, y=Y, t=T, u=PLANES)
    check(load(path, select="y=2,x=1:,time=::2"), PLANES[1:, 2, ::2], X[1:], T[::2])
    check(load(POINTS, select={"x": slice(2)}), U[:2], X[:2])
    refused("leaves nothing of y", path, select="y=5")
    refused("unknown axis in select", path, select="z=0")
    with pytest.raises(kd.DiscoverError, match="forward slice"):
        load(path, select="x=::-1")


@pytest.mark.parametrize("suffix", ["h5", "nc", "npy"])
def test_a_slice_of_a_huge_file_reads_nothing_else(suffix):
    shape, path = (5000, 400, 500), f"huge.{suffix}"
    x, t = np.arange(500.0), np.arange(400.0)
    options = {"coords": {"t": t, "x": x}} if suffix == "npy" else {}
    if suffix == "npy":
        np.lib.format.open_memmap(path, "w+", "f8", shape)[7] = 1
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("u", shape, "f8", chunks=(1, 400, 500))[7] = 1
            for dim, (name, values) in enumerate({"t": t, "x": x}.items(), 1):
                file.create_dataset(name, data=values).make_scale()
                file["u"].dims[dim].attach_scale(file[name])
            file.create_dataset("sample", data=np.arange(5000)).make_scale()
            file["u"].dims[0].attach_scale(file["sample"])
    refused("over the limit.*--select sample=0:8", path, **options)
    tracemalloc.start()
    data = load(path, select="sample=7", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    os.remove(path)
    assert peak < 2e7
    check(data, np.ones((500, 400)), x, t)


def test_a_slice_of_a_large_npz(monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 30)
    check(load(npz(x=X, t=T, u=np.asfortranarray(RUNS)), select="sample=4"), RUNS[4])
    np.savez_compressed("run.npz", x=X, t=T, u=RUNS)
    refused("cannot be read in part", "run.npz", select="sample=4")


def cell(items):
    array = np.empty(len(items), object)
    array[:] = list(items)
    return array


def test_matlab_structs_and_cells():
    savemat("a.mat", {"sol": {"grid": {"x": X, "t": T}, "u": U, "nu": 0.1, "name": "a"}})
    check(load("a.mat"))
    savemat("a.mat", {"x": X, "t": T, "U": cell(U.T)})
    check(load("a.mat"))
    savemat("a.mat", {"x": X, "t": T, "u": cell(RUNS)})
    check_runs(load("a.mat"))
    records = np.array([(X, t, u) for t, u in zip(T, U.T, strict=True)], [(k, "O") for k in "xtu"])
    savemat("a.mat", {"frames": records})
    check(load("a.mat"))
    savemat("a.mat", {"x": X, "t": T, "u": U, "old": {"x": -X, "v": U}, "all": cell(RUNS)})
    check(load("a.mat"))


def test_matlab_73_structs_and_cells():
    def save(fill):
        with h5py.File("b.mat", "w", userblock_size=512) as file:
            file.update({"sol/x": X[None], "sol/t": T[None]})
            fill(file)
        with open("b.mat", "r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
        return "b.mat"

    def references(file, key, items, **attributes):
        refs = [file.create_dataset(f"#refs#/{n}", data=u.T).ref for n, u in enumerate(items)]
        file.create_dataset(key, data=[refs], dtype=h5py.ref_dtype).attrs.update(attributes)

    def cycle(file):
        file.create_dataset("c", (1, 2), h5py.ref_dtype).attrs["MATLAB_class"] = "cell"
        file["c"][0, 0] = file["c"][0, 1] = file["c"].ref

    check(load(save(lambda file: file.update({"sol/u": U.T}))))
    check(load(save(lambda file: references(file, "u", U.T, MATLAB_class="cell"))))
    check_runs(load(save(lambda file: references(file, "runs/u", RUNS))))
    refused("levels of structs", save(cycle))


@pytest.mark.parametrize("path", ["u.npy", "u.txt", "u.csv.gz", "u.xlsx"])
def test_a_bare_array(path):
    if path == "u.xlsx":
        pd.DataFrame(U.T).to_excel(path, header=False, index=False)
    else:
        (np.save if path == "u.npy" else np.savetxt)(path, U.T)
    np.savetxt("x.txt", X)
    refused("no coordinates.*--coords", path)
    check(load(path, coords={"x": X, "t": T}))
    check(load(path, coords="x=x.txt,t=0.25"))
    check(data := load(path, coords="t=0:0.5,x=2"), x=[0, 2, 4, 6])
    assert "t (3), x (4)" in data.remarks[0]
    check(load(path, coords="x=2,t=0.25", axes="t,x"), x=[0, 2, 4, 6])


def test_a_table_with_no_header_and_a_coordinate_that_is_lacking():
    path = csv(POINTS.to_csv(index=False, header=False))
    check(load(path, coords="x=column1,t=column2", lhs="u_t"))
    check(load(npz(t=T, u=U), coords="x=1"), x=range(4))


def test_compressed_text_and_parquet(monkeypatch):
    POINTS.to_parquet("run.parquet")
    check(load("run.parquet"))
    Path("run.csv.gz").write_bytes(gzip.compress(POINTS.to_csv().encode()))
    check(load("run.csv.gz"))
    assert load("run.csv.gz").name == "run"
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 150)
    refused("over the limit", "run.csv.gz")


def snapshots(write, names=("s_8", "s_10", "s_9"), order=(0, 2, 1)):
    os.makedirs("frames", exist_ok=True)
    for name, k in zip(names, order, strict=True):
        write(f"frames/{name}", k)
    return "frames"


def test_snapshots_that_state_their_times():
    def write(path, k):
        np.savez(path, x=X, y=Y, time=T[k], u=PLANES[..., k].T)

    folder = snapshots(write, order=(2, 0, 1))
    Path(folder, "README.txt").write_text("Three frames.")
    for source in (folder, "frames/s_*.npz", sorted(Path(folder).glob("*.npz"))):
        assert_array_equal(load(source).fields["u"], PLANES)
    assert_array_equal(load(folder, select="t=1:,y=::2").fields["u"], PLANES[:, ::2, 1:])
    np.savez("frames/s_11", x=X + 1, y=Y, time=1, u=PLANES[..., 0].T)
    refused("s_11.npz has another 'x'", folder)


def test_snapshots_that_do_not():
    def write(path, k):
        pd.DataFrame({"x": X, "u": U[:, k]})[::-1].to_csv(f"{path}.csv", index=False)

    refused("--coords t=0.1", folder := snapshots(write))
    check(load(folder, coords="t=0.25"))
    check(load(folder, coords="t=name"), t=[8, 9, 10])
    np.savetxt("frames/times.txt", T)
    check(load(folder))
    os.rename("frames/s_10.csv", "frames/s_12.csv")
    refused("skip after", "frames/s_*", coords="t=0.25")
    snapshots(write, ["nu0.1_t=0", "nu0.1_t=0.5", "nu0.1_t=0.25"])
    check(load("frames/nu*"))


def test_bare_snapshots_of_two_fields():
    for name, sign in (("u", 1), ("v", -1)):
        snapshots(lambda p, k, s=sign: np.save(p, s * U[:, k]), [f"{name}_{n}" for n in (0, 2, 1)])
    np.save("frames/x", X)
    data = load("frames", coords="t=0.25")
    assert_array_equal([data.fields["u"], data.fields["v"]], [U, -U])
    check(load("frames/u_*", coords={"x": 1, "t": T}), x=range(4))


def test_a_folder_of_arrays_or_of_runs():
    snapshots(lambda path, k: np.save(path, (X, T, U)[k]), "xtu", range(3))
    check(load("frames"))
    os.mkdir("runs")
    for name, u in zip(("cold", "warm"), RUNS, strict=False):
        np.savez(f"runs/{name}", x=X, t=T, u=u)
    check_runs(load("runs"), RUNS[:2])


def test_numbered_groups_are_runs_or_snapshots():
    path = h5({"x": X, "t": T} | {f"run{n + 8}/u": u for n, u in enumerate(RUNS)})
    check_runs(load(path))
    check(load(path, fields="run10/u"), RUNS[2])
    steps = {f"step_{k}": {"time": t} for k, t in enumerate(T)}
    check(load(h5({"x": X} | {f"step_{k}/u": u for k, u in enumerate(U.T)}, **steps)))


def test_numbered_arrays_are_frames_only_without_a_time_axis():
    check(load(npz(x=X, t=T, **{f"u_{k}": u for k, u in enumerate(U.T)})))
    assert len(load(npz(x=X, t=T, u1=U, u2=U, u3=U)).fields) == 3


def test_numbered_parts_may_be_fields():
    savemat("a.mat", {"x": X, "t": T, "U": cell([U, -U])})
    assert "--axes channel,x,t" in load("a.mat")[0].remarks[0]
    check(load("a.mat", axes="channel,x,t", fields="u=U2"), -U)


def test_a_file_for_each_field():
    snapshots(lambda path, k: np.savez(path, x=X, t=T, **{path[-1]: RUNS[k]}), "uvw", range(3))
    assert_array_equal(list(load("frames").fields.values()), RUNS[:3])
    np.savez("frames/w", x=2 * X, t=T, w=U)
    refused("differ in 'x'", "frames")


def test_two_series_are_not_joined_into_one():
    for run in (1, 2):
        snapshots(lambda p, k: np.savez(p, x=X, u=U[:, k]), [f"r{run}_s{k}" for k in (0, 2, 1)])
    refused("several numbers", "frames", coords="t=0.25")
    check(load("frames/r2_*", coords="t=0.25"))


def test_a_folder_for_each_time():
    for t, u in zip(T, U.T, strict=True):
        os.makedirs(f"case/{t:g}")
        np.savez(f"case/{t:g}/line", x=X, u=u)
    check(load("case", coords="t=name"))


@pytest.mark.parametrize("name", ["T", "tau", "z"])
def test_a_field_that_is_named_like_a_coordinate(name):
    data = load(
        POINTS.assign(u=np.sqrt(range(12)), q=1.0).rename(columns={"t": "time_s", "u": name})
    )
    assert (list(data.coords), list(data.fields)) == (["x", "t"], [name, "q"])


def test_a_column_for_each_time_or_probe():
    header = "% Model: heat\n% X  " + "  ".join(f"u (K) @ t={t:g}" for t in T)
    np.savetxt("comsol.txt", np.c_[X, U], header=header, comments="")
    check(data := load("comsol.txt"))
    assert data.units == {"u": "K"}
    wide = np.arange(36.0).reshape(3, 12)
    probes = pd.DataFrame(wide).add_prefix("probe").assign(t=T)
    check(load(probes, coords="x=1"), wide.T, range(12))
    for index in (False, True):
        path = csv(pd.DataFrame(wide).to_csv(index=index))
        check(load(path, coords="t=0.25,x=1"), wide.T, range(12))


def test_meshes_of_space_alone_give_the_order():
    x, y = np.meshgrid(X, X + 1)
    data = load(npz(X=x, Y=y, t=T, u=x[..., None] + 10 * y[..., None] + T))
    assert_array_equal(data.fields["u"][..., 0], X[:, None] + 10 * (X + 1))


def test_what_cannot_be_read_so_says_why():
    np.save("objects.npy", {"u": U})
    refused("pickled", "objects.npy")
    refused("not periodic", npz(x=X, t=T, u=U), periodic="x", select="x=:3")
    refused("leave it out of coords", POINTS.assign(run=1), coords="x,t,run")


def modes(rng, t, *space, rate=0.1):
    """A solution of u_t = rate * laplacian(u), as (t, x, ...)."""
    t, *at = np.meshgrid(t, *space, indexing="ij")
    total = 0
    for k in rng.permutation(np.indices([4] * len(at)).reshape(len(at), -1).T[1:])[:7]:
        phase = sum(n * each for n, each in zip(k, at, strict=True)) + rng.uniform(0, 6)
        total += np.exp(-rate * (k @ k) * t) * np.sin(phase)
    return total.astype("f4")


LINE = np.linspace(0, 2 * np.pi, 32, endpoint=False, dtype="f4")
TIMES = np.linspace(0, 1, 21, dtype="f4")


def test_pdebench_tensors(capsys):
    rng, x = np.random.default_rng(0), (np.arange(64, dtype="f4") + 0.5) / 10
    tensor = [modes(rng, TIMES, x) for _ in range(21)]
    path = h5({"tensor": tensor, "x-coordinate": x, "t-coordinate": np.arange(22, dtype="f4") / 20})
    assert fitted(capsys, path) == ["tensor_t = 0.1 tensor_xx"]


def test_the_search_sees_some_runs_and_the_answer_all():
    runs = [heat(np.linspace(0, 6, 24), np.linspace(0, 1, 12))] * 40
    problem = next(make_problems(runs, kd.DiscoverConfig()))
    assert (len(problem.bank_space.runs), len(problem.task.space.runs)) == (16, 40)


def test_pdebench_groups(capsys):
    rng, arrays = np.random.default_rng(0), {}
    for run in range(2):
        data = np.stack([modes(rng, TIMES, LINE, LINE, rate=r) for r in (0.1, 0.2)], axis=-1)
        own = {"data": data, "grid/x": LINE, "grid/y": LINE, "grid/t": TIMES}
        arrays |= {f"{run:04}/{key}": values for key, values in own.items()}
    assert_array_equal(load(h5(arrays))[1].fields["data2"], np.moveaxis(data[..., 1], 0, -1))
    assert fitted(capsys, "run.h5", "--fields", "u=data1,v=data2") == [
        "u_t = 0.1 u_xx + 0.1 u_yy",
        "v_t = 0.2 v_xx + 0.2 v_yy",
    ]


def the_well(fields):
    arrays = {"dimensions/time": TIMES, "dimensions/x": LINE, "dimensions/y": LINE}
    arrays |= {"scalars/nu": 0.1, "boundary_conditions/x_periodic/mask": LINE == 0}
    flags = {"dim_varying": [True, True], "sample_varying": True, "time_varying": True}
    attributes = {key: flags | own for key, (_, own) in fields.items()}
    arrays |= {key: values for key, (values, _) in fields.items()}
    return h5(arrays, dimensions={"spatial_dims": ["x", "y"]}, **attributes)


def test_the_well(capsys):
    rng = np.random.default_rng(0)
    velocity = [np.stack([modes(rng, TIMES, LINE, LINE) for _ in "xy"], -1) for _ in range(2)]
    assert fitted(capsys, the_well({"t1_fields/velocity": (velocity, {})})) == [
        f"velocity{n}_t = 0.1 velocity{n}_xx + 0.1 velocity{n}_yy" for n in (1, 2)
    ]


def test_the_wells_constant_fields_are_inputs():
    p, c = np.random.default_rng(0).random((2, 21, 32, 32)), np.array([LINE, 2 * LINE])
    constant = {"time_varying": False, "dim_varying": [False, True]}
    for stored in (c, c[:, None]):
        runs = load(the_well({"t0_fields/p": (p, {}), "t0_fields/c": (stored, constant)}))
        assert runs[1].left_sides == ("p_t",)
        assert_array_equal(runs[1].fields["p"], np.moveaxis(p[1], 0, -1))
        assert_allclose(runs[1].fields["c"], np.broadcast_to(2 * LINE[:, None], (32, 32, 21)))


def test_inspect_shows_the_contents_and_the_reading(capsys):
    assert main(["inspect", npz(x=X, t_save=T, u=RUNS, du=RUNS, nu=0.1), "--select", "run=:2"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    for words in ("u (6, 4, 3)", "nu ()", "2 runs", "time t from t_save 3 points from 0 to 0.5"):
        assert words in text
    assert "sought for u_t." in text
    assert "'du' is left out" in text
    assert main(["inspect", npz(a=X, b=T, u=U)]) == 2
    shown = capsys.readouterr()
    assert "(4, 3)" in shown.out
    assert "--coords" in shown.err
    assert "--coords" in kd.inspect("run.npz")
