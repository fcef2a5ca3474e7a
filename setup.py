import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "discover_tf/__init__.py").read_text())[0]
NUMBA_CUDA = "numba-cuda[cu12]>=0.30"
CLUSTER = ["cryptography", "dask", "dask-jobqueue", "distributed"]

setup(
    name="discover_tf",
    version=VERSION,
    description="Find the PDE behind a data set: DISCOVER on TensorFlow 2 and numba",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14",
    packages=[*find_packages(include=["discover_tf", "discover_tf.*"]), "discover_tf_data"],
    package_dir={"discover_tf_data": "data"},
    package_data={
        "discover_tf": ["py.typed", "*.pyi", "plotter/*.j2"],
        "discover_tf_data": ["*.toml", "*.npz"],
    },
    install_requires=[
        "beautifulsoup4>=4.15",  # for UnicodeDammit, which decodes text files
        "cftime>=1.6",
        "filelock>=4.7",
        "h5netcdf>=1.9",
        "h5py>=3.15",
        "jinja2>=3.1",
        "json5>=0.18",
        "lazy_loader>=0.6",
        "loky>=3.7",
        "matplotlib>=3.11",
        "msgspec>=0.23",
        "numba>=0.68",
        "numpy>=2.5",
        "openpyxl>=3.1",
        "pandas>=3.1",
        "pint>=0.26",
        "pip",  # downloads the published data through the user's package index
        "platformdirs>=4.16",
        "scipy>=1.18",
        "sympy>=1.14",
        "tensorflow>=2.22",
        "threadpoolctl>=3.8",
        "tqdm>=4.70",
        "xarray>=2026.12",
    ],
    extras_require={
        "cluster": CLUSTER,
        # TensorFlow's wheels are built for CUDA 12, so numba shares those libraries.
        "gpu": [NUMBA_CUDA, "tensorflow[and-cuda]>=2.22"],
        "parquet": ["pyarrow"],
        "test": [
            *CLUSTER,
            f"{NUMBA_CUDA}; sys_platform == 'linux'",
            "psutil",
            "pyarrow",
            "pytest>=9.2",
            "pytest-xdist",
        ],
        "lint": ["import-linter>=2.18", "mypy", "ruff"],
    },
    entry_points={"console_scripts": ["discover-tf = discover_tf.run:command"]},
)
