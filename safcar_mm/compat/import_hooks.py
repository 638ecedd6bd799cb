"""Running a function once a module has been imported, or around it."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]
Context = Callable[[], AbstractContextManager]


def after_import(name: str, callback: Callback) -> None:
    """Call ``callback(module)`` now if it is imported, or else once it is."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, callback))


def around_import(name: str, context: Context) -> None:
    """Import a module inside ``with context():``, if it is yet to come."""
    if name not in sys.modules:
        sys.meta_path.insert(0, _Watcher(name, lambda _: None, context))


class _Watcher:
    def __init__(
        self, name: str, callback: Callback, context: Context = nullcontext
    ) -> None:
        self.name = name
        self.callback = callback
        self.context = context
        self.searching = False

    def find_spec(
        self,
        name: str,
        path: Sequence[str] | None = None,
        target: ModuleType | None = None,
    ) -> ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_then_call(module: ModuleType) -> None:
            with self.context():
                execute(module)
            sys.meta_path.remove(self)
            self.callback(module)

        spec.loader.exec_module = execute_then_call
        return spec
