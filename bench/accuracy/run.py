#!/usr/bin/env python3
"""Scores hitm's verdicts on simulated programs. Exits with 1 if they miss a bound."""

import sys

from catalogue import PROGRAMS
from options import parse
from recordings import Kind, Recordings
from scores import failures, names_of_all, score, table_of_means, table_of_programs, uncontended


def main() -> int:
    args, programs = parse(__doc__, "target/accuracy-sim", PROGRAMS)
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
