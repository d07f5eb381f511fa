"""What compilers say of the memory that each place in the source reads and writes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    # Go's line table has no columns, and its account no directions.
    column: int = 0
    writes: bool = False


# Each account has the form that truth.cc describes.
Accounts = dict[Place, set[str]]


def account(size: str = "", path: str = "", holder: str = "") -> str:
    return f"data||{size}|{path}|{holder}"


def of_go(listing: str) -> Accounts:
    """Reads the output of places.go."""
    accounts: Accounts = defaultdict(set)
    for row in listing.splitlines():
        place, text = row.split("\t")
        file, line = place.rsplit(":", 1)
        accounts[Place(file, int(line))].add(text)
    return accounts


IR_VALUE = r'[%@](?:"[^"]*"|[\w.$-]+)'
IR_FIELD = re.compile(
    r'getelementptr inbounds %"?(?:struct|class)\.'
    r'((?<="struct.)[^"]+|(?<="class.)[^"]+|[^",]+)"?,'
    rf" .* {IR_VALUE}, i32 0, i32 (\d+)(?:,|$)"
)
IR_ACCESS = re.compile(
    rf"(load|store) (?:atomic |volatile )*(\S+?),? .*\* ({IR_VALUE})(?: \w+)?, align .*!dbg (!\d+)"
)
IR_SIZES = {"i8": "1", "i16": "2", "i32": "4", "i64": "8", "float": "4", "double": "8"}


def of_clang(ir: str) -> Accounts:
    """Reads the IR of clang's front end, which names each field's address after the field."""
    places = ir_places(ir)
    functions = [
        body.splitlines() for body in re.findall(r"^define .*?^}", ir, re.MULTILINE | re.DOTALL)
    ]
    definitions = [
        dict(line.strip().split(" = ", 1) for line in body if re.match(r"  %\S+ = ", line))
        for body in functions
    ]
    # A number tells the values of one function apart, so the shortest name is nearest the field's.
    names: dict[tuple[str, str], str] = {}
    for value, definition in (pair for values in definitions for pair in values.items()):
        if (field := IR_FIELD.match(definition)) and re.fullmatch(r"%[^\d.]\w*", value):
            names[field[1], field[2]] = min(names.get((field[1], field[2]), value), value, key=len)

    def fields(values: dict[str, str], pointer: str) -> list[str]:
        """The spellings that the field at a pointer may have, as STRUCT.FIELD."""
        definition = values.get(pointer, "")
        # The compiler's own code for `va_arg` names its values as it likes.
        if (field := IR_FIELD.match(definition)) and "__va_list" not in field[1]:
            owner = stem(re.sub(r"(\.base|\.\d+)+$", "", field[1]))
            name = names.get((field[1], field[2]), "%")[1:]
            ends = range(len(name.rstrip("0123456789")), len(name) + 1)
            return [f"{'' if owner == 'anon' else owner}.{name[:end]}" for end in ends]
        return fields(values, operand(definition)) if definition.startswith("getel") else []

    def holders(values: dict[str, str], pointer: str) -> list[str]:
        definition = values.get(pointer, "")
        if definition.startswith("getelementptr"):
            return holders(values, operand(definition))
        found = fields(values, operand(definition)) if definition.startswith("load") else []
        return [field.partition(".")[2] for field in found] or [""]

    accounts: Accounts = defaultdict(set)
    for body, values in zip(functions, definitions, strict=True):
        for access in filter(None, map(IR_ACCESS.search, body)):
            kind, scalar, pointer, place = access.groups()
            if place not in places or values.get(pointer, "").startswith("alloca"):
                continue
            size = "8" if f"** {pointer}" in access[0] else IR_SIZES.get(scalar, "")
            texts = [account(size, path) for path in fields(values, pointer)]
            texts = texts or [account(size, "", holder) for holder in holders(values, pointer)]
            accounts[Place(*places[place], kind == "store")].update(texts)
    return accounts


def operand(definition: str) -> str:
    found = re.search(rf"\* ({IR_VALUE})(?:,|$)", definition)
    return found[1] if found else ""


def ir_places(ir: str) -> dict[str, tuple[str, int, int]]:
    nodes = dict(re.findall(r"^(!\d+) = (?:distinct )?!DI(.*)", ir, re.MULTILINE))
    places = {}
    for number, node in nodes.items():
        if place := re.match(r"Location\(line: (\d+), column: (\d+), scope: (!\d+)", node):
            file = nodes[re.findall(r"file: (!\d+)", nodes[place[3]])[0]].split('"')[1]
            places[number] = Path(file).name, int(place[1]), int(place[2])
    return places


MIR_STATEMENT = re.compile(r" {8}(\S.*?); *// scope \d+ at (\S+):(\d+):(\d+): ")
MIR_SIZES = {"bool": 1, "char": 4, "usize": 8, "isize": 8} | {
    f"{kind}{bits}": bits // 8 for kind in "iuf" for bits in (8, 16, 32, 64)
}


def of_rust(mir: str) -> Accounts:
    """Reads rustc's optimised MIR, in which a place is such as `((*_1).2: usize)`."""
    # A field is given by its number, and named only where its struct is built.
    names: dict[str, list[str]] = {}
    for built, values in re.findall(r" = ([A-Za-z][^{=;]*) \{ ([^{]*?) \};", mir):
        names.setdefault(bare(built), re.findall(r"(?:^|, )(\w+): ", values))
    accounts: Accounts = defaultdict(set)
    for body in re.findall(r"^fn .*?^}", mir, re.MULTILINE | re.DOTALL):
        types = dict(re.findall(r"(_\d+): (.*?)(?=, _\d+: |\) -> )", body.partition("\n")[0]))
        types.update(re.findall(r"let (?:mut )?(_\d+): (.*); +//", body))
        for statement in filter(None, map(MIR_STATEMENT.match, body.splitlines())):
            text, file, line, column = statement.groups()
            for start, described in rust_places(text, types, names):
                place = Place(Path(file).name, int(line), int(column), writes=start == 0)
                accounts[place].add(described)
    return accounts


def rust_places(
    text: str, types: dict[str, str], names: dict[str, list[str]]
) -> Iterator[tuple[int, str]]:
    """The places in a statement that are behind pointers, and where each starts in the text."""
    for pointer in re.finditer(r"\(\*(_\d+)\)", text):
        start, end = pointer.span()
        kind = re.sub(r"^(&('\w+ )?(mut )?|\*(const|mut) )", "", types.get(pointer[1], ""))
        path = []
        while step := re.match(r" as (\w+)\)|\.(\d+): |\[[^]]*\]", text[end:]):
            end += step.end()
            if step[1]:
                kind, start = f"{bare(kind)}::{step[1]}", start - 1
            elif step[2]:
                known, index = names.get(bare(kind), []), int(step[2])
                path.append(f"{stem(kind)}.{known[index] if index < len(known) else ''}")
                close = closing(text, end)
                kind, start, end = text[end:close], start - 1, close + 1
            else:
                kind = re.sub(r"^\[|(; [^;]*)?\]$", "", kind)
        if re.search(r"&(mut |raw \w+ (\(fake\) )?)?$", text[:start]):
            continue
        # A short name is a type parameter.
        if re.match(r"[\w:]+(<|$)", kind) and len(stem(kind)) > 1 and "::" in kind:
            path.append(f"{stem(kind)}.")
        yield start, account(str(MIR_SIZES.get(kind, "")), " ".join(it for it in path if it != "."))


def closing(text: str, start: int) -> int:
    """The index of the first parenthesis from `start` on that closes an earlier one."""
    depth = 0
    for index in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[index], 0)
        if depth < 0:
            return index
    raise ValueError(f"unbalanced: {text}")


def bare(name: str) -> str:
    """A type's path without its arguments."""
    while (shorter := re.sub(r"(::)?<[^<>]*>", "", name.replace("->", ""))) != name:
        name = shorter
    return name


def stem(name: str) -> str:
    """A struct's or variant's own name. Tuples, closures and the like have none."""
    own = bare(name).rpartition("::")[2]
    return own if re.fullmatch(r"\w+", own) and name[0] not in "&*[(<" else ""
