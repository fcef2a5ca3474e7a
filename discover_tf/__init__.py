"""DISCOVER (Du, Chen and Zhang, 2024): find the PDE behind a data set.

Names load on first use, so that importing the package and `discover-tf --help` are instant.
"""

import lazy_loader

from .runtime import host  # noqa: F401  # it must be there to see a fork

__version__ = "0.7.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
