"""Scores recordings, and holds the means against the bounds."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from catalogue import Program, Set
from recordings import Kind, Recordings

# Shares of a program's busy time that the truth gives to contention.
CONTENDED_FROM = 0.1
# Starting and joining threads takes a little in any program.
UNCONTENDED_BELOW = 0.005

TITLES = {
    Kind.EVERY_SAMPLE: "SPE, every sample",
    Kind.SAMPLES_20000: "SPE, 20,000",
    Kind.SAMPLES_2000: "SPE, 2,000",
    Kind.TIMER: "Timer",
    Kind.BOTH: "SPE and timer",
}
# `opposite` is an upper bound, and the others are lower bounds.
BOUNDS = {
    Kind.EVERY_SAMPLE: {"recall": 0.95, "agree": 0.97, "opposite": 0.02, "rank": 0.95},
    Kind.SAMPLES_20000: {"recall": 0.90, "agree": 0.95, "opposite": 0.03},
    Kind.SAMPLES_2000: {"recall": 0.75, "agree": 0.88, "opposite": 0.04},
    Kind.TIMER: {"recall": 0.90, "agree": 0.95, "opposite": 0.02},
    Kind.BOTH: {"named": 0.90, "own_code": 0.90},
}
# A binary without DWARF holds no fields and no lines, so it counts in neither of these means.
NAMES = ("named", "own_code")
MEANS = ("recall", "agree", "opposite", "rank", *NAMES)
SHARES = ("false", *MEANS, "pure", "split_error")
COUNTS = ("samples", "lines", "phantoms")


@dataclass(frozen=True)
class Score:
    program: Program
    kind: Kind
    outcome: str
    stalled: float
    counts: dict[str, int]
    # A share of nothing is None, as is `agree` where no listed line is of one kind.
    shares: dict[str, float | None]


def score(hitm: Path, recordings: Recordings, program: Program) -> list[Score]:
    paths = [recordings.path(program, kind.value) for kind in Kind]
    command = [str(recordings.simulator / "score"), "--json", str(hitm), *map(str, paths)]
    run = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if run.returncode:
        raise SystemExit(f"{program.name} could not be scored")
    return [
        Score(
            program,
            kind,
            row["outcome"],
            row["stalled"],
            {name: row[name] for name in COUNTS},
            {name: row[name] for name in SHARES},
        )
        for kind, row in zip(Kind, json.loads(run.stdout), strict=True)
    ]


def contended(scores: Sequence[Score], kind: Kind) -> list[Score]:
    return [one for one in scores if one.kind is kind and one.stalled >= CONTENDED_FROM]


def mean(scores: Sequence[Score], name: str) -> float | None:
    counted = [one for one in scores if name not in NAMES or one.program.has_dwarf]
    shares = [share for one in counted if (share := one.shares[name]) is not None]
    return fmean(shares) if shares else None


def misses_bound(kind: Kind, name: str, share: float | None) -> bool:
    bound = BOUNDS[kind].get(name)
    if bound is None or share is None:
        return False
    return share > bound if name == "opposite" else share < bound


def uncontended(scores: Sequence[Score]) -> list[Score]:
    return [one for one in scores if one.stalled < UNCONTENDED_BELOW]


def failures(scores: Sequence[Score], bounded: Sequence[Kind]) -> list[str]:
    missed = [
        f"{TITLES[kind]}: {name} is {percent(share)}, and the bound is {percent(bound)}"
        for kind in bounded
        for name, bound in BOUNDS[kind].items()
        if misses_bound(kind, name, share := mean(contended(scores, kind), name))
    ]
    false_alarms = [
        f"{TITLES[one.kind]}: {one.program.name} has no contention, but came out contended"
        for one in uncontended(scores)
        if one.outcome == "contended"
    ]
    return missed + false_alarms


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def table(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )


def table_of_programs(scores: Sequence[Score]) -> str:
    rows = [["set", "program", "recording", "outcome", "stalled", *SHARES, *COUNTS]]
    for one in scores:
        names = one.program.set.value, one.program.name, TITLES[one.kind], one.outcome
        shares = map(percent, [one.stalled, *one.shares.values()])
        rows.append([*names, *shares, *map(str, one.counts.values())])
    return table(rows, text_columns=4)


def table_of_means(scores: Sequence[Score]) -> str:
    groups = {each.value: [one for one in scores if one.program.set is each] for each in Set}
    if all(groups.values()):
        groups["all"] = list(scores)
    rows = [["set", "recording", "programs", *(f"{name} " for name in MEANS)]]
    for title, group in groups.items():
        for kind in Kind:
            if counted := contended(group, kind):
                cells = [marked(kind, name, mean(counted, name)) for name in MEANS]
                rows.append([title, TITLES[kind], str(len(counted)), *cells])
    return table(rows, text_columns=2)


def names_of_all(scores: Sequence[Score]) -> str:
    """The means of NAMES with the programs that have no DWARF."""
    counted = contended(scores, Kind.BOTH)
    means = {name: [one.shares[name] or 0.0 for one in counted] for name in NAMES}
    return ", ".join(
        f"{name} {percent(fmean(own) if own else None)}" for name, own in means.items()
    )


def marked(kind: Kind, name: str, share: float | None) -> str:
    return percent(share) + ("*" if misses_bound(kind, name, share) else " ")
