"""DISCOVER (Du, Chen and Zhang, 2024): find the PDE behind a data set.

Names load on first use, so that importing the package and `discover-tf --help` are instant.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
