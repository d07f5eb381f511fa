#!/usr/bin/env python3
"""Records, patches, rebuilds and runs simulated programs. Exits with 1 if one misses a bound."""

import argparse
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ACCURACY = HERE.parent / "accuracy"
sys.path.append(str(ACCURACY))

from build import ROOT  # noqa: E402
from cases import CASES, Case, Folder  # noqa: E402
from catalogue import Set  # noqa: E402
from loop import Broken, Result, close_loop  # noqa: E402

LEAST_GAIN = 0.9
LARGEST_ERROR = 0.15
ROW = "{:<20}{:<10}{:>10}{:>10}{:>7}{:>9}{:>9}  {}"


def absolute(text: str) -> Path:
    return Path(text).resolve()


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("hitm", type=absolute, help="the binary to try")
    add("names", nargs="*", metavar="NAME", help="only programs whose name contains one of these")
    add("--set", choices=["all", *(each.value for each in Set)], default="all")
    add("--short", action="store_true", help="only a few programs, for CI")
    for flag, default, holds in (
        ("--dir", "target/fix-sim", "where sources, patches and recordings are kept"),
        ("--simulator", "../shared/tools/spe-sim", "the folder of spe-sim"),
        ("--shared-programs", "../shared/programs/arm", "the programs that come with it"),
    ):
        add(flag, type=absolute, default=str(ROOT / default), help=f"{holds} ({default})")
    return parser


def faults(result: Result) -> list[str]:
    checks = {
        "no output to compare": not result.before.output,
        "the reference fix changes the output": result.reference.output != result.before.output,
        "other output": result.after.output != result.before.output,
        "gains too little": result.gain < LEAST_GAIN,
        "a second patch": bool(result.second_patch),
        "removes is off": abs(result.removes - result.removed) > LARGEST_ERROR,
    }
    return [fault for fault, is_present in checks.items() if is_present]


def row(case: Case, result: Result) -> str:
    speed_ups = (
        f"{result.before.cycles / run.cycles:.2f}x" for run in (result.reference, result.after)
    )
    shares = (f"{share:.0%}" for share in (result.gain, result.removes, result.removed))
    return ROW.format(case.name, case.set.value, *speed_ups, *shares, ", ".join(faults(result)))


def main() -> int:
    usage = parser()
    args = usage.parse_intermixed_args()
    for path in args.hitm, args.simulator / "spe-sim", args.shared_programs:
        if not path.exists():
            usage.error(f"{path} does not exist")
    cases = [
        case
        for case in CASES
        if args.set in ("all", case.set.value)
        and (case.in_short_form or not args.short)
        and (not args.names or any(name in case.name for name in args.names))
    ]
    if not cases:
        usage.error("no program is chosen")
    origins = {
        Folder.OWN: HERE / "programs",
        Folder.ACCURACY: ACCURACY / "programs",
        Folder.SHARED: args.shared_programs,
    }

    print(ROW.format("program", "set", "reference", "patch", "gain", "removes", "removed", ""))
    passed = 0
    for case in cases:
        try:
            result = close_loop(case, origins[case.folder], args.dir, args.simulator, args.hitm)
        except Broken as broken:
            print(f"{case.name}: {broken}", flush=True)
            continue
        print(row(case, result), flush=True)
        passed += not faults(result)
    print(f"\n{passed} of {len(cases)} programs meet every bound.")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
