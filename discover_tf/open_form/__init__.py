"""Laws that no sum of plain terms holds. docs/open_form.md describes the steps."""

from .stated import from_stated
from .widening import widened

__all__ = ["from_stated", "widened"]
