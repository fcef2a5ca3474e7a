"""A part of a search that the user supplies, as a config holds it."""

import inspect
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from ..errors import DiscoverError
from ..functions import Operator
from ..runtime import user_code
from .weights import ControllerWeights


class Extension:
    """An object, where it comes from and a hash of its code. Only the last two are ever stored."""

    def __init__(self, path: str, sha256: str, value: Any = None) -> None:
        self.path, self.sha256, self.value = path, sha256, value

    @classmethod
    def of(cls, name: str, value: Any) -> Self:
        """From the object or its import path. The stored form imports nothing."""
        if isinstance(value, cls):
            return value
        if isinstance(value, Mapping):
            if {k: type(v) for k, v in value.items()} != {"path": str, "sha256": str}:
                raise DiscoverError(f"{name} takes an object or its import path, not a table")
            return cls(**value)
        return cls._named(name, value)

    @classmethod
    def _named(cls, name: str, value: Any) -> Self:
        path = value if isinstance(value, str) else user_code.import_path(value)
        given = user_code.imported(value) if isinstance(value, str) else value
        cls._check(name, given)
        return cls(path, user_code.fingerprint(given, path), given)

    @staticmethod
    def _check(name: str, given: Any) -> None:
        """The controller checks a cell or an optimizer."""

    def rehashed(self) -> Self:
        return type(self)(self.path, user_code.fingerprint(self.value, self.path), self.value)

    def stored(self) -> dict[str, str]:
        return {"path": self.path, "sha256": self.sha256}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extension) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"{self.path} [{self.sha256[:8]}]"


class Function(Extension):
    @staticmethod
    def _check(name: str, given: Any) -> None:
        if not callable(given) or isinstance(given, type):
            raise DiscoverError(f"{name} must be a function or its import path, not {given!r:.80}")
        try:
            inspect.signature(given).bind(None)
        except TypeError:
            raise DiscoverError(f"{name} must take one argument; {given!r:.80} does not") from None
        except ValueError:  # a built-in function may have no signature
            pass

    @property
    def identity(self) -> str:
        """Unlike the hash, it stays the same when only the function's state changes."""
        code = getattr(self.value, "__code__", None) or getattr(
            self.value.__call__, "__code__", None
        )
        return user_code.fingerprint(code, self.path) if code else self.path


class CustomOperator(Extension):
    @staticmethod
    def _check(name: str, given: Any) -> None:
        if not isinstance(given, Operator):
            raise DiscoverError(f"{name} must be an Operator or its import path, not {given!r:.80}")
        from ..functions.custom import check  # it loads SymPy

        check(given)


class Weights(Extension):
    """Its path is that of a file."""

    def rehashed(self) -> Self:
        return type(self)(self.path, self.value.sha256, self.value)

    @classmethod
    def _named(cls, name: str, value: Any) -> Self:
        path = "<weights>"
        if isinstance(value, str | PathLike):
            path = str(Path(value).expanduser().absolute())
            value = ControllerWeights.load(path)
        if not isinstance(value, ControllerWeights):
            raise DiscoverError(
                f"{name} must be a model's controller_ or a file, not {value!r:.80}"
            )
        return cls(path, value.sha256, value)
