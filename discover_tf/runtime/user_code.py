"""Users' own objects: finding them by import path, and telling when their code has changed."""

import dis
import gc
import hashlib
import importlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from ..errors import DiscoverError

_LIBRARY_FOLDERS = (
    *(sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()),
    str(Path(__file__).parents[1]) + os.sep,
)
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
# The modules that `imported` loaded: each one's file and text, and where modules were looked for.
_imported: dict[str, tuple[Path, bytes, list[str]]] = {}


def search_path() -> list[str]:
    """The folders outside the installed libraries that this process imports from."""
    return [each for each in map(os.path.abspath, [*sys.path, ""]) if _is_users(each)]


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """It comes last, so that it hides no library."""
    sys.path.append(entry := str(folder.absolute()))
    try:
        yield
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(entry)]


def imported(path: str) -> Any:
    """The object `module:name`, as its file now has it. The working directory is searched too."""
    module, _, name = path.partition(":")
    if not (module and name):
        raise DiscoverError(f"{path!r} is not an import path such as 'my_module:my_function'")
    places = search_path()
    if not all(
        where == places and file.exists() and file.read_bytes() == text
        for file, text, where in _imported.values()
    ):
        while _imported:
            sys.modules.pop(_imported.popitem()[0], None)
    before, usual = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # or an edit within a second of the last could go unnoticed
    importlib.invalidate_caches()
    try:
        with importing_from(Path()):
            return reduce(getattr, name.split("."), importlib.import_module(module))
    except Exception as error:  # the module is the user's, and may raise anything
        raise DiscoverError(f"cannot import {path}: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = usual
        for each in set(sys.modules) - before:
            if (file := _file(sys.modules[each])).endswith(".py") and _is_users(file):
                _imported[each] = Path(file), Path(file).read_bytes(), places


def import_path(value: object) -> str:
    """Where another process finds `value`. It holds a `<` if there is no such place."""
    home = sys.modules.get(getattr(value, "__module__", None) or "")
    others = [each for each in list(sys.modules.values()) if _is_users(_file(each))]
    others.sort(key=lambda module: module.__name__ == "__main__")
    for module in filter(None, [home, *others]):
        for name, each in list(vars(module).items()):
            if each is value:
                return f"{_importable_name(module)}:{name}"
    return f"<{getattr(value, '__name__', type(value).__name__).strip('<>')}>"


def fingerprint(value: object, path: str) -> str:
    """A hash of the code of `value`, and of the user's functions and values that it refers to.

    It goes by the code that is loaded, so comments and the rest of the file do not count.
    """
    digest, seen, package = hashlib.sha256(), dict[int, object](), path.split(":")[0].split(".")[0]

    def is_own(module: Any) -> bool:
        """Of a module, or of a function's globals, which `functools.wraps` cannot disguise."""
        module = SimpleNamespace(**module) if isinstance(module, dict) else module
        top = getattr(module, "__name__", "__main__").partition(".")[0]
        return (top in ("__main__", package) and top != "discover_tf") or _is_users(_file(module))

    def parts(item: Any) -> list[Any]:
        if isinstance(item, CodeType):
            return [item.co_code, item.co_consts, item.co_names, *_imported_files(item)]
        if isinstance(item, ModuleType):
            return [item.__name__]
        if isinstance(item, type) and not is_own(sys.modules.get(item.__module__)):
            return [item.__module__, item.__qualname__]
        if isinstance(item, FunctionType) and not is_own(item.__globals__):
            wrapped = vars(item).get("__wrapped__"), *vars(item).get("registry", {}).values()
            return [item.__globals__["__name__"], item.__code__.co_qualname, wrapped]
        if isinstance(item, FunctionType):
            names = sorted(_names(item.__code__))
            used = [item.__globals__[name] for name in names if name in item.__globals__]
            used += [cell.cell_contents for cell in item.__closure__ or ()]
            for each in used:  # it grows, with what is read from the user's modules
                if isinstance(each, ModuleType) and is_own(each):
                    members = [vars(each)[name] for name in names if name in vars(each)]
                    used += [new for new in members if not any(new is old for old in used)]
            return [item.__code__, item.__defaults__, item.__kwdefaults__, vars(item), used]
        if isinstance(item, type):
            members = [(k, v) for k, v in vars(item).items() if callable(v) or k[:2] != "__"]
            return [item.__bases__, members]
        if isinstance(item, property):
            return [item.fget]
        if isinstance(item, set | frozenset):
            return sorted(map(repr, item))
        if isinstance(item, dict | list | tuple):
            return list(item.items() if isinstance(item, dict) else item)
        # As under numba's and TensorFlow's decorators, whose other state changes with use.
        if hasattr(item, "__wrapped__") and not is_own(sys.modules.get(type(item).__module__)):
            return [item.__wrapped__]
        functions = [each for each in gc.get_referents(item) if isinstance(each, FunctionType)]
        with suppress(Exception):  # an open file or a lock has no state to go by
            state = item.__reduce_ex__(2)  # what pickle would write, which ends in new iterators
            rest = [list(each or ()) for each in state[3:5]]
            return [state if isinstance(state, str) else [*state[:3], *rest], functions]
        return [type(item).__name__, functions]

    waiting = [value]
    while waiting:
        if type(item := waiting.pop()) in _PLAIN:
            digest.update(f"{item!r},".encode())
            continue
        # Whether equal tuples are one object varies, and no cycle is made of tuples alone.
        is_new = isinstance(item, tuple) or id(item) not in seen
        seen[id(item)], below = item, parts(item) if is_new else []
        digest.update(f"[{len(below)}]".encode())
        waiting += below
    return digest.hexdigest()


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _imported_files(code: CodeType) -> Iterator[bytes]:
    """Of the user's modules that are imported inside a function."""
    for step in dis.get_instructions(code):
        spec = step.opname == "IMPORT_NAME" and step.argval and find_spec(step.argval.split(".")[0])
        if spec and spec.has_location and _is_users(str(spec.origin)):
            folders = spec.submodule_search_locations or ()
            files = [file for each in folders for file in Path(each).rglob("*.py")]
            yield from (file.read_bytes() for file in sorted(files) or [Path(str(spec.origin))])


def _importable_name(module: ModuleType) -> str:
    if module.__spec__:
        return module.__spec__.name
    return Path(_file(module)).stem or "<interactive>"


def _file(module: object) -> str:
    return getattr(module, "__dict__", {}).get("__file__") or ""


def _is_users(path: str) -> bool:
    return bool(path) and not path.startswith(_LIBRARY_FOLDERS)
