"""Finds the object that FILE.py:NAME names."""

import inspect
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import refuse, summary

_IMPORT_ADVICE = (
    "; ferry imports this file, so keep training and argument parsing "
    'under `if __name__ == "__main__"`'
)


def is_reference(text: str) -> bool:
    return text.rpartition(":")[0].endswith(".py") or text.endswith(".py")


def required_parameters(function: Any) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


class UserCode:
    """Runs each file once, as `import` would, so its `__main__` block does not run."""

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}
        self._search_path = sys.path[:]

    def find(self, reference: str) -> Any:
        """NAME may go on into attributes and dict keys, as in `data_transforms.val`."""
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name:
            refuse(f"{reference}: expected a file and a name in it, as in train.py:NAME")
        found: Any = self._import(Path(file))
        for part in re.findall(r"[^.\[\]'\"]+", name):
            if isinstance(found, Mapping) and part in found:
                found = found[part]
            elif hasattr(found, part):
                found = getattr(found, part)
            else:
                refuse(
                    f'{reference}: there is no "{part}"; there is: {_contents(found)}. What is '
                    'made inside a function or under `if __name__ == "__main__"` cannot be named'
                )
        return found

    def _import(self, path: Path) -> ModuleType:
        if not path.is_file():
            refuse(f"{path}: no such file")
        location = path.resolve()
        if location not in self._modules:
            root = location.parent
            while (root / "__init__.py").is_file() and root != root.parent:
                root = root.parent
            # They stay on the path, since forward() too may import.
            sys.path[:0] = map(str, dict.fromkeys([location.parent, root]))
            sys.path.append(str(Path.cwd()))

            package = ".".join(location.parent.relative_to(root).parts)
            name = f"{package}.{path.stem}".lstrip(".")
            while name in sys.modules or name in sys.stdlib_module_names:
                name += "_"
            module = ModuleType(name)
            module.__file__, module.__package__ = str(location), package
            self._modules[location] = sys.modules[name] = module
            with running(f"{path}:", _IMPORT_ADVICE):
                exec(compile(location.read_bytes(), location, "exec"), vars(module))
        return self._modules[location]

    def close(self) -> None:
        sys.path[:] = self._search_path
        for module in self._modules.values():
            sys.modules.pop(module.__name__, None)


@contextmanager
def running(reference: str, advice: str = "") -> Iterator[None]:
    """Gives the file's code an empty command line, and reports its errors by line."""
    path = Path(reference.rpartition(":")[0])
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path.resolve())]
        refuse(f"{path}{lines[-1] if lines else ''}: {summary(error)}{advice}")
    finally:
        sys.argv = arguments


def _contents(found: Any) -> str:
    names = found if isinstance(found, Mapping) else getattr(found, "__dict__", {})
    shown = [
        str(name)
        for name, value in names.items()
        if not str(name).startswith("_") and not inspect.ismodule(value)
    ]
    return ", ".join(shown[:20]) or "nothing"
