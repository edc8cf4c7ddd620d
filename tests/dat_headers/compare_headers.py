"""Compares two sets of DAT 2.0 headers: compare_headers.py REFERENCE OURS

Each argument is a folder that holds dat2/. The names come from the reference, so one that we lack
is a difference too. A program that is compiled with each set prints what every name means.
"""

import difflib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

COMPILER = [os.environ.get("CXX", "g++"), "-std=gnu++17", "-w", "-x", "c++", "-"]

INCLUDES = """
#include <netinet/in.h>
#include <stdint.h>
#include <dat2/udat.h>
#include <dat2/dat_registry.h>
#include <dat2/dat_ib_extensions.h>
"""

# A mangled name holds all of a type: tags, qualifiers, bounds and parameters.
PRINTER = r"""
#include <cstddef>
#include <iostream>
#include <typeinfo>
template <class T> struct Exactly {};
#define NAME(T) typeid(Exactly<T>).name()
#define TYPE(T) std::cout << "type " #T " " << NAME(T) << " " << sizeof(T) << " " << alignof(T)
#define VALUE(v) std::cout << "value " #v " " << NAME(decltype((v))) << " " << (v)
#define FUNCTION(f) std::cout << "function " #f " " << NAME(decltype(f))
#define MEMBER(T, m) \
  std::cout << "member " #T "." #m " " << offsetof(T, m) << " " << NAME(decltype(((T*)0)->m))
std::ostream& operator<<(std::ostream& out, DAT_OS_WAIT_PROXY_AGENT agent) {
  return out << agent.instance_data << (void*)agent.proxy_agent_func;
}
"""

# The reference's own do not compile: each has a misspelt name or a stray character.
# alone_test.sh uses ours.
BROKEN = {
    "DAT_IA_FIELD_IA_MAX_DTO_PER_OP",
    "DAT_IA_HA_RELATED",
    "dat_ib_collective_alltoallv",
    "dat_ib_collective_gatherv",
    "dat_ib_collective_read_clock",
    "dat_ib_collective_set_clock",
    "dat_ib_start_counter",
    "dat_ib_stop_counter",
}


def run(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def own_text(folder: str) -> str:
    """The preprocessed headers with their #defines, and without the C library's."""
    pieces = re.split(r'^# \d+ "(.*)".*$', run(COMPILER + ["-E", "-dD", "-I", folder], INCLUDES),
                      flags=re.M)
    return "".join(text for path, text in zip(pieces[1::2], pieces[2::2]) if "/dat2/" in path)


def members(body: str) -> Iterator[str]:
    """The members of a struct or union, and those of the unions within it."""
    inner = r"union\s*\{([^{}]*)\}\s*(\w*)\s*;"
    for text, name in re.findall(inner, body):
        yield from (f"{name}.{member}" if name else member for member in members(text))
    yield from re.findall(r"(\w+)\s*(?:\[[^;]*)?;", re.sub(inner, r"\2;", body))


def statements(text: str) -> Iterator[str]:
    """A statement that prints it, for each thing that the text declares."""
    code = re.sub(r"^#.*", "", text, flags=re.M)
    enumerators = {
        name for body in re.findall(r"\benum\s+\w*\s*\{(.*?)\}", code, re.S)
        for name in re.findall(r"(?:^|,)\s*(\w+)", body)
    }
    types = set(re.findall(r"\bDAT_\w+", re.sub(r'".*?"', "", code))) - enumerators
    yield from (f"VALUE({name})" for name in sorted(enumerators))
    yield from (f"TYPE({name})" for name in sorted(types))
    for kind, body in re.findall(r"((?:struct|union)\s+\w+)\s*\{((?:[^{}]|\{[^{}]*\})*)\}", code):
        yield from (f"MEMBER({kind}, {member})" for member in members(body))
    yield from (f"FUNCTION({name})" for name in re.findall(r"DAT_RETURN\s+(dat_\w+)\s*\(", code))
    for name, body in re.findall(r"^#define (\w+) (.+)", text, re.M):
        if name not in BROKEN and not is_alias(body):
            yield f"VALUE({name})"


def is_alias(body: str) -> bool:
    """Whether a macro stands for a function, a member, a keyword or a type, and not for a value."""
    return bool(re.fullmatch(r"[a-z]\w*|DAT_DTO_COMPLETION_STATUS", body))


def uses(text: str) -> Iterator[str]:
    """A use of each macro that has no value to print."""
    for name, parameters, body in re.findall(r"^#define (\w+)(\(.*?\))? (.*)", text, re.M):
        if name in BROKEN or name.startswith("_"):
            continue
        if parameters:
            yield name + "(" + ",".join(f"a{i}" for i in range(parameters.count(",") + 1)) + ")"
        elif not body or is_alias(body):
            yield name


def describe(folder: str, reference: str) -> list[str]:
    """What the names in the text of the reference mean with the headers in the folder."""
    body = "".join(f"{statement} << '\\n';\n" for statement in statements(reference))
    with tempfile.TemporaryDirectory() as scratch:
        program = os.path.join(scratch, "describe")
        run(COMPILER + ["-I", folder, "-o", program], f"{INCLUDES}{PRINTER}int main() {{{body}}}")
        lines = run([program]).splitlines()
    marked = "".join(f'@"{use}" {use}\n' for use in uses(reference))
    expansions = run(COMPILER + ["-E", "-P", "-I", folder], INCLUDES + marked).split("@")[1:]
    return lines + ["macro " + re.sub(r"[\s()]", "", each).lower() for each in expansions]


def main(reference_folder: str, our_folder: str) -> int:
    reference = own_text(reference_folder)
    if "FAUXBAND" in reference or "FAUXBAND" not in own_text(our_folder):
        sys.exit("the compiler did not take each set of headers from its own folder")
    theirs, ours = describe(reference_folder, reference), describe(our_folder, reference)
    for kind in ["value", "type", "member", "function", "macro"]:
        print(sum(line.startswith(kind) for line in theirs), kind + "s")
    print(*difflib.unified_diff(theirs, ours, "reference", "ours", n=0, lineterm=""), sep="\n")
    return int(theirs != ours)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
