# For GPU nodes. Creating it needs no GPU, so it can be done on a login node.
name: discover_tf_gpu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  # conda-forge has no TensorFlow for this Python, so the libraries are their makers' own wheels.
  - pip:
      - .[gpu,test]
