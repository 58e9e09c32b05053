"""The networks that `offramp-train train` builds. Each is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .network import Network

NAMES = ("default", "tiny", "ssd300")


def network_class(name: str) -> "type[Network]":
    found: type[Network] = getattr(import_module(f".{name}", __name__), name.capitalize())
    return found
