# For GPU nodes. Creating it needs no GPU, so it can be done on a login node.
name: discover_tf_gpu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - beautifulsoup4>=4.13
  - cftime>=1.6
  - filelock>=3.30
  - h5netcdf>=1.3
  - h5py>=3.11
  - jinja2>=3.1
  - json5>=0.10
  - lazy-loader>=0.4
  - loky>=3.4
  - matplotlib-base>=3.9
  - msgspec>=0.19
  - numba>=0.61
  - numpy>=1.26
  - openpyxl>=3.1
  - pandas>=2.2
  - pip
  - platformdirs>=4
  - pytest>=8
  - scipy>=1.13
  - setuptools>=69
  - sympy>=1.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - xarray>=2025.8
  # The makers' own wheels, which bring CUDA 12 with them and share it.
  - pip:
      - numba-cuda[cu12]>=0.30
      - tensorflow[and-cuda]>=2.19
