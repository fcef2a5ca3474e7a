"""Data sets from files. Every format becomes a list of `Variable`s, and those a data set."""

from .inspection import inspect
from .source import load

__all__ = ["inspect", "load"]
