"""Writes BINARY.truth, in the form that truth.cc describes, for compilers that take no plugin.

Usage: truth.py clang|rust|go BINARY DUMP

LLVM's tools list the binary's loads and stores and their places in the source, and the compiler's
dump says what the source touches there. Where that is several things, `;` separates them.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import places
from places import Place

# What compilers add of their own: slots, constants, and Go's flag for its write barrier.
TABLES = re.compile(r"\.(got|got\.plt|rodata)|runtime\.writeBarrier")

INSTRUCTION = re.compile(r"^ *(\w+): *\t(?:lock\t+)?(\S+)\t?(.*)", re.MULTILINE)
MEMORY = re.compile(
    r"\[(?P<base>\w+)(?:, #(?P<offset>\d+))?(?P<index>, \w)?"
    r"|\((?:%(?P<x86_base>\w+))?(?P<x86_index>,)?"
)

# The address, mnemonic and operands of each instruction.
Code = list[tuple[str, str, str]]


@dataclass(frozen=True)
class Access:
    address: int
    writes: bool
    has_place: bool


def output(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def tables(binary: Path) -> list[range]:
    sections = re.findall(r"(\S+) +(\w{8}) (\w{16})", output("llvm-objdump", "-h", binary))
    symbols = re.findall(r"(\w{16}) (\w{16}) \w (\S+)", output("llvm-nm", "-S", binary))
    found = [*sections, *((name, size, start) for start, size, name in symbols)]
    return [
        range(int(start, 16), int(start, 16) + int(size, 16))
        for name, size, start in found
        if TABLES.fullmatch(name)
    ]


def accesses(binary: Path, is_go: bool) -> Iterator[Access]:
    """The loads and stores that are to neither the function's frame nor a compiler's table."""
    skipped = tables(binary)
    listing = output("llvm-objdump", "-d", "--no-show-raw-insn", "--section=.text", binary)
    is_arm = "aarch64" in listing[:500].rpartition("file format")[2]
    # Go checks the size of its stack through a register of its own.
    stack_check = {"x28", "r14"} if is_go else set()
    for function in listing.split("\n\n"):
        code = INSTRUCTION.findall(function)
        frame = {"sp", "x29", "rsp"} | ({"rbp"} if is_framed(code) else set())
        # The code that initialises a Go package has no exact lines.
        has_lines = not (is_go and ".init>:" in function)
        pages: dict[str, int] = {}
        copies: set[str] = set()
        for index, (address, mnemonic, operands) in enumerate(code):
            ahead = code[index : index + 12]
            memory = MEMORY.search(operands.partition("<")[0])
            if (
                memory
                and (memory["base"] or memory["x86_base"]) not in frame | copies | stack_check
                and not is_in_table(memory, ahead, pages, skipped)
            ):
                writes = mnemonic.startswith("st") if is_arm else operands.rstrip().endswith(")")
                has_place = has_lines and has_own_place(
                    f"{mnemonic} {operands}", writes, is_arm, is_go
                )
                yield Access(int(address, 16), writes, has_place)
            follow_pages(pages, mnemonic, operands)
            follow_copies(copies, frame, ahead, is_arm)


def is_in_table(
    memory: re.Match[str], code: Code, pages: dict[str, int], all_tables: list[range]
) -> bool:
    """Whether the first instruction reads one of the tables, or a table of jumps."""
    fixed = re.search(r"# (0x\w+)", code[0][2])
    target = (
        int(fixed[1], 16) if fixed else pages.get(memory["base"], 0) + int(memory["offset"] or 0)
    )
    jumps = any(re.match(r"br |jmpq \*%", " ".join(it[1:])) for it in code[1:4])
    is_indexed = bool(memory["index"] or memory["x86_index"])
    return (jumps and is_indexed) or any(target in table for table in all_tables)


def has_own_place(instruction: str, writes: bool, is_arm: bool, is_go: bool) -> bool:
    """Whether the line table gives an instruction the place of its access."""
    # One that also computes has the place of the operator.
    is_move = is_arm or instruction.startswith("mov")
    if is_go:
        # A check for nil reads a first byte, whatever is there.
        return is_move and not instruction.startswith("ldrsb x27")
    # LLVM gives stores that it merges the place of any store nearby.
    return is_move and not (writes and re.match(r"stp |st\w+ q|\w+ %xmm", instruction))


def follow_pages(pages: dict[str, int], mnemonic: str, operands: str) -> None:
    """Notes the fixed address that an instruction of AArch64 leaves in a register."""
    written = operands.partition(",")[0]
    if mnemonic == "adrp":
        pages[written] = int(operands.split()[1], 16)
    elif mnemonic == "add" and (low := re.fullmatch(r"(\w+), \1, #(\d+)", operands)):
        pages[written] = pages.get(written, 0) + int(low[2])
    elif not mnemonic.startswith("st"):
        pages.pop(written.replace("w", "x"), None)


def follow_copies(copies: set[str], frame: set[str], code: Code, is_arm: bool) -> None:
    """Notes whether the first instruction leaves an address in the frame in a register."""
    _, mnemonic, operands = code[0]
    names = [it.replace("w", "x") for it in re.findall(r"\b(?:[xw]\d+|sp|r\w\w?)\b", operands)]
    restores = mnemonic in ("ldp", "ldr", "popq") and any(it[1] in ("ret", "retq") for it in code)
    if mnemonic in ("bl", "blr", "callq"):
        copies -= {f"x{number}" for number in range(19)} | {"rax", "rcx", "rdx", "rsi", "rdi"}
    elif not names or restores or re.match(r"st|cm|cb|tb|test|ts|push", mnemonic):
        pass
    elif is_arm:
        is_copy = mnemonic in ("add", "sub", "mov") and names[1:2] and names[1] in frame | copies
        written = re.match(r"[xw]\d+(, [xw]\d+(?=, \[))?", operands)
        copies -= set(written[0].replace("w", "x").split(", ")) if written else set()
        copies |= {names[0]} if is_copy else set()
    elif written := re.search(r", %[re]?(\w+?)d?$", operands):
        copies.discard(f"r{written[1]}")
        if mnemonic == "leaq" and names[0] in frame:
            copies.add(f"r{written[1]}")


def is_framed(code: Code) -> bool:
    """Whether RBP is the frame pointer, as LLVM or Go sets it up."""
    return any(operands == "%rsp, %rbp" for *_, operands in code[:3]) or any(
        mnemonic == "movq"
        and operands.startswith("%rbp, ")
        and operands.endswith("(%rsp)")
        and following.endswith("(%rsp), %rbp")
        for (_, mnemonic, operands), (*_, following) in pairwise(code[:12])
    )


def main() -> None:
    language, binary, dump = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    read = {"clang": places.of_clang, "rust": places.of_rust, "go": places.of_go}[language]
    accounts, is_go = read(dump.read_text()), language == "go"
    found = list(accesses(binary, is_go))
    addresses = "\n".join(hex(access.address) for access in found)
    lines = output("llvm-symbolizer", "-e", binary, "--no-inlines", "-f=none", text=addresses)
    with open(f"{binary}.truth", "wb") as section:
        for access, where in zip(found, lines.strip().split("\n\n"), strict=True):
            file, line, column = where.rsplit(":", 2)
            if not is_go:
                place = Place(Path(file).name, int(line), int(column), access.writes)
            elif Place(file, 0) in accounts:
                place = Place(file, int(line))
            else:
                continue
            truth = (
                ";".join(sorted(accounts.get(place, ()) if access.has_place else ())) or "unknown"
            )
            section.write(access.address.to_bytes(8, "little") + truth.encode() + b"\0")


if __name__ == "__main__":
    main()
