"""Prints the tables of docs/scaling.md, which has the method."""

import argparse
import re
import resource

from printing import report_failure_of

from . import cameras, clients, files, fleet, frames, models, records, videos

TABLES = [
    table
    for module in (frames, videos, cameras, clients, files, records, models, fleet)
    for table in module.TABLES
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run-wide", description=__doc__)
    parser.add_argument(
        "--only",
        action="append",
        metavar="PATTERN",
        help="the rows whose name in --list this regular expression finds, in any case; it may be repeated",
    )
    parser.add_argument("--list", action="store_true", help="name the rows, and run nothing")
    options = parser.parse_args()
    wanted = re.compile("|".join(options.only or []), re.IGNORECASE)
    chosen = [
        (table, rows)
        for table in TABLES
        if (rows := [row for row in table.rows if wanted.search(f"{table.title}: {row}")])
    ]
    if not chosen:
        parser.error("no row matches --only; --list names them")
    if options.list:
        print(*(f"{table.title}: {row}" for table, rows in chosen for row in rows), sep="\n")
        return
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    flagged = [name for table, rows in chosen for name in table.print(rows)]
    print(f"Growing faster than its job: {'; '.join(flagged) or 'nothing'}.")


report_failure_of(main)
