name: discover_tf
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  # conda-forge has no TensorFlow for this Python, so the libraries are their makers' own wheels.
  - pip:
      - .[cluster,parquet]
