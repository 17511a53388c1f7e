"""Finds the source files and libraries that a module uses, without importing it."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

PROJECT = ("pipeline", "components", "serving", "models")


class CodeReader:
    """Reads each file once, so that all the steps of a run see the same code."""

    def __init__(self) -> None:
        self._modules: dict[str, tuple[dict[str, str], list[str]]] = {}
        self._versions: dict[str, str | None] = {}

    def describe(self, modules: Iterable[str]) -> dict[str, str]:
        """A digest for each file that `modules` use, and a version for each library."""
        pending = [parent for module in modules for parent in _with_parents(module)]
        followed = {*PROJECT, *pending}
        found: dict[str, str] = {}
        seen = set()
        while pending:
            module = pending.pop()
            package = module.partition(".")[0]
            if module in seen or package in sys.stdlib_module_names:
                continue
            seen.add(module)
            if package not in followed and (version := self._library_version(package)):
                found[package] = version
                continue
            if module not in self._modules:
                self._modules[module] = _read(module)
            digests, imported = self._modules[module]
            found |= digests
            pending += imported
        return dict(sorted(found.items()))

    def _library_version(self, package: str) -> str | None:
        """An installed package's version; None for a user's own code, which is hashed instead."""
        if package not in self._versions:
            self._versions[package] = None
            if (spec := _find(package)) and _is_installed(spec):
                try:
                    self._versions[package] = importlib.metadata.version(package)
                except importlib.metadata.PackageNotFoundError:  # Installed under another name.
                    file = module_file(package)
                    self._versions[package] = file_digest(file) if file else "installed"
        return self._versions[package]


def module_file(module: str) -> Path | None:
    """The file that defines a module, or None. The module is not imported."""
    spec = _find(module)
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


def file_digest(path: Path) -> str:
    with path.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").hexdigest()


def _find(module: str) -> ModuleSpec | None:
    """A module's spec, found without importing it."""
    # `importlib.util.find_spec` would import the module's parents.
    package, *names = module.split(".")
    spec = importlib.util.find_spec(package) if package != "__main__" else None
    for name in names:
        if spec is None or spec.submodule_search_locations is None:
            return None
        spec = PathFinder.find_spec(name, list(spec.submodule_search_locations))
    return spec


def _is_installed(spec: ModuleSpec) -> bool:
    """Whether a module is in `site-packages` or `dist-packages`."""
    places = spec.submodule_search_locations or [spec.origin or ""]
    return any({"site-packages", "dist-packages"} & set(Path(place).parts) for place in places)


def _read(module: str) -> tuple[dict[str, str], list[str]]:
    """The digests of a module's files, and the modules that it imports."""
    file = module_file(module)
    if file is None:  # A name imported from a module, not a module.
        return {}, []
    digests = {module: file_digest(file)}
    if file.suffix != ".py":
        return digests, []
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    if file.stem == "__init__" and module.partition(".")[0] in PROJECT and "." in module:
        # Templates and word lists.
        resources = (path for path in file.parent.glob("[!.]*") if path.is_file())
        digests |= {f"{module}/{p.name}": file_digest(p) for p in resources if p.suffix != ".py"}
    names = _imports(ast.parse(file.read_bytes(), file), package)
    return digests, [parent for name in names for parent in _with_parents(name)]


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """The absolute name of everything that a syntax tree imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _with_parents(module: str) -> list[str]:
    """`a.b.c` as `a`, `a.b` and `a.b.c`."""
    parts = module.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
