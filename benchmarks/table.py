"""The tables at the end of a run."""

from collections import defaultdict
from collections.abc import Iterator


def lines(results: list[dict], limits: dict[str, float]) -> Iterator[str]:
    """A line for each of our entries, beside the fastest peer of its group."""
    groups = defaultdict(list)
    for result in results:
        groups[result["group"]].append(result)
    rows = [["Step", "Ours", "Against", "Theirs", "Ratio", "Target", "Peak", "Of the limit"]]
    for group, members in groups.items():
        peer = min(
            (each for each in members if each["peer"]),
            key=lambda each: each["seconds"],
            default=None,
        )
        for ours in (each for each in members if not each["peer"]):
            rows.append(
                [
                    ", ".join(filter(None, [group, ours["side"]])),
                    _speed(ours),
                    *([peer["side"], _speed(peer)] if peer else ["", ""]),
                    *_verdict(ours, peer),
                    f"{ours['peak'] / 1e6:.0f} MB" if "peak" in ours else "",
                    _share(ours, limits),
                ]
            )
    yield from _aligned(rows)
    if limits:
        flops, moved = limits["flops"] / 1e9, limits["bytes"] / 1e9
        yield f"Limits of one core: {flops:.0f} GFLOP/s by FMA, {moved:.1f} GB/s by copying."
    if "int8" in limits:
        yield f"In 8-bit integers: {limits['int8'] / 1e9:.0f} G multiply-adds a second."


def of_rows(rows: list[dict]) -> Iterator[str]:
    head = [key[0].upper() + key[1:].replace("_", " ") for key in rows[0]]
    return _aligned([head, *([_cell(cell) for cell in row.values()] for row in rows)])


def _cell(cell: str | tuple[float, str, float | None]) -> str:
    if isinstance(cell, str):
        return cell
    value, sign, target = cell
    if target is None:
        return f"{value:.3g}"
    met = value <= target if sign == "<=" else value >= target
    return f"{value:.3g} ({sign} {target:.3g}{' MISSED' * (not met)})"


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _speed(result: dict) -> str:
    if "pixels" in result:
        return f"{result['pixels'] / result['seconds'] / 1e6:.1f} Mpx/s"
    return f"{result['seconds']:.3g} s"


def _verdict(ours: dict, peer: dict | None) -> list[str]:
    if "most_bytes" in ours:
        ratio, met, target = (
            "",
            ours["peak"] <= ours["most_bytes"],
            f"<= {ours['most_bytes'] / 1e6:.0f} MB",
        )
    elif peer and "most" in ours:
        share = ours["seconds"] / peer["seconds"]
        ratio, met, target = (
            f"{share:.2f} of its time",
            share <= ours["most"],
            f"<= {ours['most']:g}",
        )
    elif peer:
        speedup, least = peer["seconds"] / ours["seconds"], ours.get("least", 0)
        ratio, met, target = f"{speedup:.2f}x", speedup >= least, f">= {least:g}x" * (least > 0)
    else:
        return ["", ""]
    return [ratio, target + " MISSED" * (not met)]


def _share(ours: dict, limits: dict[str, float]) -> str:
    names = {"flops": "FMA", "bytes": "memory", "int8": "int8"}
    return ", ".join(
        f"{ours[key] / ours['seconds'] / limit:.0%} {names[key]}"
        for key, limit in limits.items()
        if key in ours
    )
