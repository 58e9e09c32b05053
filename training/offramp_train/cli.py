"""The offramp-train command. Each module in commands/ is a subcommand, and imports PyTorch only to run."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from . import commands


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="offramp-train", description="Train elastic models for Offramp.")
    subcommands = root.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").add_parser(subcommands)
    return root


def main(argv: Sequence[str] | None = None) -> None:
    args = parser().parse_args(argv)
    # Each layer needs a kernel for each shape of batch, which is more than PyTorch's caches hold by default.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "32768")
    try:
        args.run(args)
    except (OSError, ValueError) as error:
        sys.exit(f"offramp-train: {error}")
    except KeyboardInterrupt:
        sys.exit("offramp-train: stopped; the same command resumes from the last checkpoint")
