"""Each experiment's report as rows of the table in docs/overload.md."""

from collections.abc import Iterator, Mapping

from .rig import DEADLINE_MS, Report

Row = tuple[str, str, str]


def steady(report: Report) -> Iterator[Row]:
    thrice, flood = report["3x"], report["20x again"]
    peak = max(point["on_time_per_second"] for point in report.values())
    rate = flood["on_time_per_second"]
    yield f"3x: frames answered within {DEADLINE_MS} ms", "99%", f"{thrice['on_time']:.1%}"
    yield (
        "20x: on-time answers, against their peak",
        "90%",
        f"{rate / peak:.1%} ({rate:.0f} of {peak:.0f} a second)",
    )
    before, after = report["20x"]["resident_megabytes"], flood["resident_megabytes"]
    yield "20x: memory after 10 s and 20 s", "flat", f"{before:.1f} and {after:.1f} MB"


def sweep(report: Report) -> Iterator[Row]:
    leads = report["lead_over_best_fixed_path"].values()
    figure = f"from {100 * min(leads):+.1f} to {100 * max(leads):+.1f} points"
    yield "On-time mAP, against the best fixed path at each load", "-2 points", figure


def priority(report: Report) -> Iterator[Row]:
    alone, flooded = report["alone"]["p99_ms"], report["flooded"]["p99_ms"]
    figure = f"{flooded / alone - 1:+.0%} ({alone:.1f} to {flooded:.1f} ms)"
    yield "p99 of a higher-priority source, beside a 20x flood", "+20%", figure


def neighbour(report: Report) -> Iterator[Row]:
    figure = f"{report['on_time_in_first_2_s']:.1%} and {report['on_time_after']:.1%}"
    yield "A busy process starts on the core: on time in its first 2 s, and after", "99% after", figure


def cores(report: Report) -> Iterator[Row]:
    figure = " and ".join(f"{report[load]['share_of_limit']:.1%}" for load in ("1x", "5x"))
    yield f"CPU used of `max_cpu_cores` {report['max_cpu_cores']:g}, at 1x and 5x", "85 to 105%", figure


def watts(report: Report) -> Iterator[Row]:
    figure = (
        f"{report['share_of_limit']:.1%} ({report['share_of_limit_above_idle']:.1%} of the part above idle)"
    )
    yield f"Power used of `max_watts` {report['max_watts']:g}, at 1x", "85 to 105%", figure


def battery(report: Report) -> Iterator[Row]:
    figure = f"{report['lasted_share_of_time']:.1%}, on {report['share_of_joules']:.1%} of its joules"
    yield "Time that a 30 s battery lasted", "97 to 103%", figure


def idle(report: Report) -> Iterator[Row]:
    yield "An idle node's share of a core", "0.1%", f"{report['cores']:.3%}"
    figure = f"{report['ready_ms']:.0f} ms, {report['resident_megabytes']:.0f} MB"
    yield "From start to ready, and memory after 50 frames", "1 s", figure


def decision(report: Report) -> Iterator[Row]:
    what = "One frame's decisions, with {paths} paths, {sources} sources and {waiting} frames waiting"
    yield what.format(**report), "5 µs", f"{report['microseconds']:.2f} µs"


ROWS = {
    rows.__name__: rows
    for rows in (steady, sweep, priority, neighbour, cores, watts, battery, idle, decision)
}


def markdown(best: tuple[str, float], reports: Mapping[str, Report]) -> str:
    rows = [("Measured", "Goal", "Figure"), ("---", "---", "---")]
    rows.append(("1x: what the best path carries", "", f"{best[1]:.0f} frames a second on `{best[0]}`"))
    rows += [row for name, report in reports.items() for row in ROWS[name](report)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
