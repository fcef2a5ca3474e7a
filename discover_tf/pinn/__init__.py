"""The PINN mode's network, its points and its training. Only `training` loads TensorFlow."""
