#!/usr/bin/env python3
"""Scores hitm's verdicts on simulated programs. Exits with 1 if they miss a bound."""

import argparse
import sys
from pathlib import Path

from build import ROOT
from catalogue import PROGRAMS, Program, Set
from recordings import Kind, Recordings
from scores import failures, names_of_all, score, table_of_means, table_of_programs, uncontended


def absolute(text: str) -> Path:
    return Path(text).resolve()


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("hitm", type=absolute, help="the binary to score")
    add("names", nargs="*", metavar="NAME", help="only programs whose name contains one of these")
    add("--set", choices=["all", *(each.value for each in Set)], default="all")
    add("--short", action="store_true", help="only a few programs, for CI")
    for flag, default, holds in (
        ("--dir", "target/accuracy-sim", "where binaries and recordings are kept"),
        ("--simulator", "../shared/tools/spe-sim", "the folder of spe-sim and score"),
        ("--shared-programs", "../shared/programs/arm", "the programs that come with it"),
    ):
        add(flag, type=absolute, default=str(ROOT / default), help=f"{holds} ({default})")
    return parser


def chosen_programs(names: list[str], chosen_set: str, short: bool) -> list[Program]:
    return [
        program
        for program in PROGRAMS
        if chosen_set in ("all", program.set.value)
        and (program.in_short_form or not short)
        and (not names or any(name in program.name for name in names))
    ]


def main() -> int:
    usage = parser()
    args = usage.parse_intermixed_args()
    for path in args.hitm, args.simulator / "spe-sim", args.shared_programs:
        if not path.exists():
            usage.error(f"{path} does not exist")
    programs = chosen_programs(args.names, args.set, args.short)
    if not programs:
        usage.error("no program is chosen")
    for name in args.names:
        if not any(name in program.name for program in programs):
            usage.error(f"no chosen program's name contains {name}")

    recordings = Recordings(args.dir, args.simulator, args.shared_programs)
    for program in programs:
        recordings.make(program)
    scores = [one for program in programs for one in score(args.hitm, recordings, program)]

    print(table_of_programs(scores))
    print("\nMeans over programs that lose a tenth of their time to contention (* misses a bound):")
    print(table_of_means(scores))
    print(f"With the programs that have no DWARF, for SPE and timer: {names_of_all(scores)}")
    quiet = {one.program for one in uncontended(scores)}
    print(f"\nPrograms without contention: {len(quiet)}")
    # At 2,000 samples a verdict can turn on chance, and among a few programs so would the mean.
    bounded = [kind for kind in Kind if not (args.short and kind is Kind.SAMPLES_2000)]
    failed = failures(scores, bounded)
    print("\n".join(f"FAILED: {failure}" for failure in failed) or "Every checked bound is met.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
