#!/usr/bin/env python3
"""Records, patches, rebuilds and runs simulated programs. Exits with 1 if one misses a bound."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ACCURACY = HERE.parent / "accuracy"
sys.path.append(str(ACCURACY))

from cases import CASES, Case, Folder  # noqa: E402
from loop import Broken, Result, close_loop  # noqa: E402
from options import parse  # noqa: E402

LEAST_GAIN = 0.9
LARGEST_ERROR = 0.15
ROW = "{:<20}{:<10}{:>10}{:>10}{:>7}{:>9}{:>9}  {}"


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
    args, cases = parse(__doc__, "target/fix-sim", CASES)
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
