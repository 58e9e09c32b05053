"""Results as a Markdown table, a row at a time."""

from peers.contest import SETTINGS, Result

COLUMNS = {
    "model": 28,
    "type": 4,
    "threads": 7,
    "ISA": 6,
    "offramp": 8,
    "whole": 8,
    **{name: max(len(name), 8) for name in SETTINGS},
    "ratio": 5,
    "range": 9,
    "whole ratio": 11,
    "objects": 7,
    "accuracy": 8,
}


def line(cells: list[str]) -> str:
    padded = (text.rjust(width) for text, width in zip(cells, COLUMNS.values(), strict=True))
    return f"| {' | '.join(padded)} |"


def header() -> str:
    return f"{line(list(COLUMNS))}\n{line(['-' * (width - 1) + ':' for width in COLUMNS.values()])}"


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def row(result: Result) -> str:
    def peer_time(name: str) -> str:
        peer = result.peers.get(name)
        return "-" if peer is None else number(peer.ms) if peer.counts else f"({number(peer.ms)})"

    def ratio(ms: float | None) -> str:
        return number(result.peer_ms / ms if result.peer_ms and ms else None)

    cell, ratios = result.cell, result.round_ratios
    return line(
        [
            f"{result.model} {result.shape}",
            cell.precision,
            str(cell.threads),
            "AVX2" if cell.held else "native",
            number(result.ms),
            number(result.whole_graph_ms),
            *map(peer_time, SETTINGS),
            ratio(result.ms),
            f"{min(ratios):.2f}-{max(ratios):.2f}" if ratios else "-",
            ratio(result.whole_graph_ms),
            number(result.detections, 1),
            number(result.accuracy, 4),
        ]
    )


def notes(results: list[Result]) -> str:
    versions = {name: peer.version for result in results for name, peer in result.peers.items()}
    lines = [
        "Times are median ms. Offramp's run from pixels to boxes; a peer's are of its network alone.",
        "ratio: the fastest peer's time over Offramp's. range: the same, round by round.",
        "whole: Offramp without the savings that rely on the score threshold.",
        f"Peers: {', '.join(f'{name} {version}' for name, version in sorted(versions.items()))}.",
    ]
    if any(not peer.counts for result in results for peer in result.peers.values()):
        lines.append(
            "A peer in brackets cannot be held to AVX2. It used all that the CPU has, and is not counted."
        )
    failures = dict.fromkeys(failure for result in results for failure in result.failures)
    return "\n".join(lines + [f"Left out: {failure}" for failure in failures])
