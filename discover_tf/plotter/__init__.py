"""Figures and a one-page report for a result."""

from .engine import VizEngine

__all__ = ["VizEngine"]
