import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from discover_tf import DiscoverError, load_dataset
from discover_tf.readers import limits, load

X, T = np.array([0, 0.5, 1.25, 3]), np.array([0, 0.25, 0.5])
XX, TT = np.meshgrid(X, T, indexing="ij")
U = 1 + XX + 10 * TT
SQUARE = U[:3]
POINTS = pd.DataFrame({"x": XX.ravel(), "t": TT.ravel(), "u": U.ravel()})
CSV = POINTS.to_csv(index=False, lineterminator="\n")
ROWS = CSV.partition("\n")[2]
MATRIX = pd.DataFrame(U, X, T)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def npz(**arrays):
    np.savez("run.npz", **arrays)
    return "run.npz"


def csv(text, encoding="utf-8"):
    with open("run.csv", "wb") as file:
        file.write(text.encode(encoding))
    return "run.csv"


def check(data, u=U, x=X, t=T, name="u"):
    assert list(data.coords) == ["x", "t"]
    assert list(data.fields) == [name]
    assert_array_equal(data.coords["x"], x)
    assert_array_equal(data.coords["t"], t)
    assert_array_equal(data.fields[name], u)


def refused(message, source, **options):
    with pytest.raises(DiscoverError, match=message) as caught:
        load(source, **options)
    assert "\n" not in str(caught.value)
    assert not (isinstance(source, str) and "." in source) or source in str(caught.value)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "t": T, "u": U},
        {"Time": T[None], "X": X[:, None], "U": U.T},
        {"x": X, "y": [0.0], "tt": T, "u": U[:, None], "nu": 0.1, "note": "text"},
        {"x": X, "t": T, "X": XX, "T": TT, "u": U, "mask": U > 2},
        {"x": X, "t": T, "u": U.astype(complex), "settings": {"pickled": True}},
        dict(POINTS),
    ],
)
def test_arrays_are_recognised(arrays):
    check(load(npz(**arrays), lhs="u_t"))


def test_names_of_fields_and_time():
    path = npz(x=X, tt=T, usol=U)
    check(load(path), name="usol")
    check(load(path, lhs="u_tt"))
    assert load(path, lhs="u_tt").left_side == ("u", "t", 2)
    assert load(path, coords={"r": "x", "s": "tt"}, fields="h=usol").left_sides == ("h_s",)
    refused("unknown left side", path, lhs="v_t")
    path = npz(position=X, age=T, u=U)
    refused("no time coordinate", path)
    refused("no time coordinate", path, coords=["position", "age"])
    check(load(path, coords="t=age,x=position"))
    assert load(path, coords=["age", "position"], lhs="u_age").shape == U.shape


def test_several_fields_and_complex_ones():
    path = npz(x=X, t=T, u=U + 2j * U, v=-U)
    assert load(path).left_sides == ("u_re_t", "u_im_t", "v_t")
    assert load(path, lhs="u_t").left_sides == ("u_re_t", "u_im_t")
    data = load(path, lhs="v_t", periodic="x")
    assert (data.left_sides, data.periodic) == (("v_t",), {"x"})
    assert_array_equal(data.fields["u_im"], 2 * U)
    check(load(path, fields=["v"]), -U, name="v")


def test_equal_lengths_need_axes_or_a_meshgrid():
    path = npz(x=X[:3], t=T, u=SQUARE.T)
    refused("ambiguous.*axes", path)
    refused("each of x, t once", path, axes=["x", "x"])
    check(load(path, axes=("t", "x")), SQUARE, X[:3])
    check(load(npz(X=XX[:3].T, T=TT[:3].T, u=SQUARE.T)), SQUARE, X[:3])
    refused("does not fit", npz(x=X, t=T, u=U), axes="t,x")
    refused("varies along 2", npz(x=XX + TT, t=T, u=U), coords="x,t")
    refused("no array fits", npz(x=X, t=T, u=SQUARE))


def test_matlab():
    savemat("a.mat", {"x": X, "t": T[:, None], "usol": U.T, "opts": {"a": 1}, "m": 0, "s": "text"})
    check(load("a.mat", lhs="u_t"))
    with h5py.File("b.mat", "w", userblock_size=512) as file:
        pair = np.rec.fromarrays([SQUARE.T, -SQUARE.T], names="real,imag")
        file.update({"x": X[:3, None], "t": T[None], "u": pair, "opts/v": SQUARE, "s": SQUARE})
        file["s"].attrs["MATLAB_class"] = np.bytes_("char")
    with open("b.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    data = load("b.mat", axes="x,t")
    assert list(data.fields) == ["u_re", "u_im"]
    assert_array_equal(data.fields["u_im"], -SQUARE)


def test_hdf5_groups_and_scales():
    with h5py.File("run.h5", "w") as file:
        file.update({"grid/x": X[:3], "grid/time": T, "a/u": SQUARE.T, "b/u": 2 * SQUARE.T})
        for dim, key in zip(file["a/u"].dims, ["grid/time", "grid/x"], strict=True):
            file[key].make_scale()
            dim.attach_scale(file[key])
    refused("'a/u'.*'b/u'.*fields", "run.h5")
    check(load("run.h5", fields=["/a/u"]), SQUARE, X[:3])
    check(load("run.h5", fields=["b/u"], axes="t,x"), 2 * SQUARE, X[:3])


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf", None])
@pytest.mark.parametrize("start", [np.timedelta64(1, "h"), np.datetime64("2024-02-28")])
def test_netcdf_and_xarray(engine, start):
    time = start + np.array([0, 1, 2], "m8[h]")
    coords = {"time": time, "x": ("x", X[:3], {"units": "m"})}
    source = xr.DataArray(SQUARE.T, coords, ("time", "x"), "u", {"units": "K"})
    if engine:
        source.to_netcdf("run.nc", engine=engine)
        source = "run.nc"
    data = load(source)
    check(data, SQUARE, X[:3], [0, 3600, 7200])
    assert data.units == {"x": "m", "t": "s", "u": "K"}
    refused("omit axes", source, axes="x,t")


def test_dimensions_name_their_own_coordinates():
    coords = {"lat": X, "lon": X, "time": T}
    values = np.arange(48.0).reshape(3, 4, 4)
    data = load(xr.Dataset({"sst": (("time", "lon", "lat"), values)}, coords))
    assert list(data.coords) == ["lat", "lon", "t"]
    assert_array_equal(data.fields["sst"], values.T)
    staggered = xr.Dataset({"u": (("x_face", "t"), U)}, {"x": X, "t": T})
    refused("lies on dimensions", staggered)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "X;T;U\n" + ROWS.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , ").replace("\n", ",\n\n"),
        "Run 3, heated\n\n" + CSV + "Total,,99\nSource: a model\n",
        "# nu = 0.1\n# x t u\n" + ROWS.replace(",", "  "),
        "x,Time,u\n(m),(s),(K)\n" + ROWS,
        POINTS.sample(frac=1, random_state=0).to_csv(),
        POINTS.assign(site="north").to_csv(index=False),
        CSV + "3.0000000000000004,0.5,9\n",
        MATRIX.to_csv(index_label="x\\t"),
        MATRIX.T.to_csv(index_label="Time (s)", sep=";"),
        MATRIX.add_prefix("t=")[::-1].to_csv(index_label="x"),
        POINTS.to_csv(index=False, float_format="%.4E").replace("E", "D"),
        POINTS.to_csv(index=False, float_format="%.4E").replace("E", "*^"),
        POINTS.to_csv(index_label=False, sep=" ", quoting=2),
        POINTS.rename(index="row {}".format).to_csv(index_label=False),
        "x,Time,u\nm,s,K\n" + ROWS,
        "x_mm,t_save,u\n" + ROWS,
        "x,Elapsed time (s),u\n" + ROWS,
    ],
)
def test_spellings_of_one_grid(text):
    check(load(csv(text)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_units_in_the_header(encoding):
    data = load(csv("x (µm),t,u [m/s]\n" + ROWS, encoding))
    check(data)
    assert data.units == {"x": "µm", "u": "m/s"}


def test_thousands_beside_a_decimal_mark():
    for text in ('a,b\n1,"1,234.5"\n2,2\n3,0.5', "a;b\n1;1.234,5\n2;2\n3;0,5"):
        assert load(csv(text), target="b").y.tolist() == [1234.5, 2, 0.5]
    pd.DataFrame({"a": [1, 2, 3], "b": ["1 234,5", 2, 0.5]}).to_excel("run.xlsx")
    assert load("run.xlsx", target="b").y.tolist() == [1234.5, 2, 0.5]


def test_names_that_look_like_coordinates():
    data = load(csv(POINTS.assign(T=-POINTS.u).to_csv(index=False)))
    assert data.left_sides == ("u_t", "T_t")
    check(load(csv("x,time,T\n" + ROWS)), name="T")
    check(load(csv("x,t,y\n" + ROWS)), name="y")


def test_holes_become_nan():
    expected = U.copy()
    expected[0] = np.nan, np.nan, 6
    check(load(csv("x,t,u\n0,0.25,\n" + ROWS.split("\n", 2)[2])), expected)


@pytest.mark.parametrize("gap", ["Indeterminate", "-nan(ind)"])
def test_other_programs_words_for_a_gap(gap):
    expected = U.copy()
    expected[0, 0] = np.nan
    check(load(csv(f"x,t,u\n0,0,{gap}\n" + ROWS.partition("\n")[2])), expected)


def test_valid_utf_8_is_read_as_nothing_else():
    """A guess by the look of the text fails most where few characters are beyond ASCII."""
    rng = np.random.default_rng(0)
    for _ in range(40):
        u = (rng.random(U.shape) - 0.1).round(rng.integers(1, 8))
        text = POINTS.assign(u=u.ravel()).to_csv(index=False).replace("-", "\N{MINUS SIGN}")
        check(load(csv(text)), u)


@pytest.mark.parametrize(
    "style",
    [
        *("%Y-%m-%d", "%d.%m.%Y %H:%M", "%m/%d/%Y", "%d/%m/%Y"),
        *("%d %b %Y", "%B %d, %Y", "%d-%b-%y %H:%M", "%a, %d %b %Y"),
    ],
)
def test_dates_become_seconds(style):
    dates = pd.Timestamp("2024-01-12") + pd.to_timedelta(4 * POINTS.t, "D")
    text = POINTS.assign(t=dates.dt.strftime(style)).to_csv(index=False)
    check(load(csv(text)), t=[0, 86400, 172800])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV + "0,0,7\n", "both .* at x=0, t=0"),
        (CSV + "4,0,oops\n", "row 14, column 'u': 'oops'"),
        (CSV + ",0,7\n", "'x' is empty"),
        (CSV + "4,0,7,5\n", "row 14 but no name"),
        (ROWS, "no header"),
        ("x,y,T\n" + ROWS, "no field"),
        ("x,t,u\n", "no rows"),
        ("a,b,c\n" + ROWS, "coords.*target"),
        ("x;t;u\n0,5;0;1.234\n1;1;2\n", "'1.234' is not a number"),
        ("x\tt\tu\n0\t0\t1,234\n", "decimals or thousands"),
        ("x t u\n0 0 1\n0 1 2\n1 3\n", "row 4 has 2 of 3"),
        ("x,t,u\n0,01/02/2024,1\n1,01/03/2024,2\n", "day first or month first"),
        ("x,t,u\n" + "".join(f"{i},{i},1\n" for i in range(50)), "lie on a line"),
        ("x,t,u\n0,0,1\n1,0,2\n", "just one value"),
        (MATRIX.to_csv(), "corner cell"),
        ("x\\t,0,,2\n0,1,2,3\n1,4,5,6\n", "column 3 has no t in the header"),
        ("x\\t,0,1,about 2\n0,1,2,3\n1,4,5,6\n", "in the header: 'about 2' is not a number"),
        ("x,t\n" + ROWS, "no header|no name"),
    ],
)
def test_doubtful_text_is_refused(text, message):
    refused(message, csv(text))


def test_matrix_axes_from_options_or_a_frame():
    check(load(csv(MATRIX.T.to_csv()), axes="t,x"))
    check(load(MATRIX.rename_axis(index="x", columns="t")))
    check(load(POINTS.set_index(["t", "x"])))
    refused("contradicts", csv(MATRIX.to_csv(index_label="x/t")), axes="t,x")


def test_regression_table():
    path = csv("id,Mass (kg),log(v),E\na,1,2,3\nb,2,,4\nc,3,4,5\nd,4,5,6\n")
    data = load(path, target="e")
    assert (data.var_names, data.target_name) == (("Mass", "log(v)"), "E")
    assert (data.units, data.n_left_out) == ({"Mass": "kg"}, 1)
    assert_allclose(np.c_[data.X, data.y], [[1, 2, 3], [3, 4, 5], [4, 5, 6]])
    assert load(path, target="E", fields={"m": "mass"}).var_names == ("m",)
    refused("did you mean", path, target="mas")
    refused("lhs does not apply", path, target="E", lhs="u_t")
    refused("'5 kg' is not a number", csv("m,e\n5 kg,1\n6 kg,2\n7 kg,3\n"), target="e")


def test_workbooks():
    with pd.ExcelWriter("one.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
        POINTS.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    check(load("one.xlsx"))
    with pd.ExcelWriter("two.xlsx") as book:
        POINTS.assign(u=0).to_excel(book, sheet_name="Cold")
        MATRIX.to_excel(book, sheet_name="Warm", index_label="x")
    refused("'Cold', 'Warm'", "two.xlsx")
    refused("did you mean 'Warm'", "two.xlsx", sheet="worm")
    check(load("two.xlsx", sheet="warm"))
    check(load("two.xlsx", sheet=2))
    book = openpyxl.load_workbook("one.xlsx")
    book["Data"]["E4"] = "=1+1"
    book.save("one.xlsx")
    refused("formulas have no results", "one.xlsx")


@pytest.mark.parametrize("suffix", ["npz", "mat", "h5", "nc", "csv", "xlsx", "pkl"])
def test_unreadable_files(suffix, tmp_path):
    path = tmp_path / f"run.{suffix}"
    refused("no such file", path.name)
    path.touch()
    refused("empty|unknown file type", path.name)
    path.write_bytes(bytes(range(256)) * 2)
    refused("save", path.name)


def test_sizes_are_checked_before_reading(monkeypatch):
    with zipfile.ZipFile(npz(x=np.arange(2e4), t=np.arange(3e4)), "a") as archive:
        header = {"descr": "<f8", "fortran_order": False, "shape": (20_000, 30_000)}
        with archive.open("u.npy", "w") as file:
            np.lib.format.write_array_header_1_0(file, header)
    refused("600,000,000 values is over the limit", "run.npz")
    POINTS.to_excel("run.xlsx")
    for limit in ("MAX_CELLS", "MAX_TEXT_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, 10)
            refused("over the limit of 10", csv(CSV))
            refused("over the limit of 10", "run.xlsx")
    savemat("run.mat", {"x": X, "t": T, "u": U})
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    refused("over the limit of 10", "run.mat")


def test_named_sets_and_options_that_cannot_apply():
    assert load("demo-burgers").shape == load_dataset("demo-burgers").shape
    assert load("demo-burgers", lhs="u_tt").lhs == "u_tt"
    refused("did you mean 'demo-burgers'", "demo-burger")
    refused("axes does not apply", "demo-burgers", axes="x,t")
    refused("sheet does not apply", csv(CSV), sheet="Data")
    refused("axes does not apply", csv(CSV), axes="x,t")
    refused("one or more names", POINTS, fields=[])
    refused("from_arrays", U)


@pytest.mark.parametrize(("imaginary", "fields"), [(2e-6, ["u"]), (1e-5, ["u_re", "u_im"])])
def test_an_imaginary_part_that_is_rounding_is_dropped(tmp_path, imaginary, fields):
    u = np.ones((4, 3)) * (1 + 1j * imaginary)
    np.savez(tmp_path / "run.npz", x=np.arange(4), t=np.arange(3), u=u)
    assert list(load(tmp_path / "run.npz").fields) == fields
