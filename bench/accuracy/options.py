"""The command line of a benchmark that runs simulated programs."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, TypeVar

from build import ROOT
from catalogue import Set


class Choosable(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def set(self) -> Set: ...
    @property
    def in_short_form(self) -> bool: ...


Chosen = TypeVar("Chosen", bound=Choosable)


def absolute(text: str) -> Path:
    return Path(text).resolve()


def parse(
    description: str | None, folder: str, programs: Iterable[Chosen]
) -> tuple[argparse.Namespace, list[Chosen]]:
    """The arguments, and the programs that they choose."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("hitm", type=absolute, help="the binary to score")
    add("names", nargs="*", metavar="NAME", help="only programs whose name contains one of these")
    add("--set", choices=["all", *(each.value for each in Set)], default="all")
    add("--short", action="store_true", help="only a few programs, for CI")
    for flag, default, holds in (
        ("--dir", folder, "where binaries and recordings are kept"),
        ("--simulator", "../shared/tools/spe-sim", "the folder of spe-sim and score"),
        ("--shared-programs", "../shared/programs/arm", "the programs that come with it"),
    ):
        add(flag, type=absolute, default=str(ROOT / default), help=f"{holds} ({default})")
    args = parser.parse_intermixed_args()
    for path in args.hitm, args.simulator / "spe-sim", args.shared_programs:
        if not path.exists():
            parser.error(f"{path} does not exist")
    chosen = [
        program
        for program in programs
        if args.set in ("all", program.set.value)
        and (program.in_short_form or not args.short)
        and (not args.names or any(name in program.name for name in args.names))
    ]
    if not chosen:
        parser.error("no program is chosen")
    for name in args.names:
        if not any(name in program.name for program in chosen):
            parser.error(f"no chosen program's name contains {name}")
    return args, chosen
