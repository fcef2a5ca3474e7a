"""The process around a fit: files, locks, caches, devices, and loading TensorFlow."""
