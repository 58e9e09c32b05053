"""What the benchmarks print: Markdown tables, a row at a time, and the cause of a failure."""

from collections.abc import Callable

from offramp_cli import OfframpError


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_headings(*headings: str, numeric: bool = False) -> None:
    """With `numeric`, every column but the first is set to the right."""
    print_row(*headings)
    print("|---" + ("|--:" if numeric else "|---") * (len(headings) - 1) + "|")


def report_failure_of(main: Callable[[], object]) -> None:
    try:
        main()
    except (OfframpError, FileNotFoundError) as error:
        raise SystemExit(str(error)) from None
