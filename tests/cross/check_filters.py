"""Finds the seccomp filters in an aarch64 sbxrun, and runs each on a few system calls."""

import operator
import re
import struct
import sys
from pathlib import Path

AARCH64, X86_64 = 0xC00000B7, 0xC000003E
ALLOW = 0x7FFF0000
# aarch64's numbers. On x86-64, 280 and 105 are the harmless utimensat and setuid.
EXECVE, PIPE2, BPF, INIT_MODULE, CLONE = 221, 59, 280, 105, 220
SIGCHLD, CLONE_NEWUSER = 17, 0x10000000
# Every filter begins by loading the architecture and comparing it.
START = re.compile(rb"\x20\0\0\0\x04\0\0\0\x15\0")
LOAD, AND, JUMP, RETURN = 0x20, 0x54, 0x05, 0x06
TESTS = {0x15: operator.eq, 0x25: operator.gt, 0x35: operator.ge, 0x45: operator.and_}


def allows(program, at, architecture, number, argument=0):
    call = struct.pack("<IIQQ40x", number, architecture, 0, argument)
    value = 0
    while True:
        code, if_true, if_false, constant = struct.unpack_from("<HBBI", program, at)
        at += 8
        if code == RETURN:
            return constant == ALLOW
        if code == LOAD:
            value, = struct.unpack_from("<I", call, constant)
        elif code == AND:
            value &= constant
        elif code == JUMP:
            at += 8 * constant
        else:
            at += 8 * (if_true if TESTS[code](value, constant) else if_false)


def main():
    program = Path(sys.argv[1]).read_bytes()
    starts = [match.start() for match in START.finditer(program)]
    assert len(starts) >= 3, "found no filter for each preset"
    for at in starts:
        assert allows(program, at, AARCH64, EXECVE)
        assert allows(program, at, AARCH64, CLONE, SIGCHLD)
        assert not allows(program, at, AARCH64, CLONE, SIGCHLD | CLONE_NEWUSER)
        assert not allows(program, at, AARCH64, BPF)
        assert not allows(program, at, AARCH64, INIT_MODULE)
        assert allows(program, at, AARCH64, PIPE2)
        assert not allows(program, at, X86_64, PIPE2)
    print(f"ok its {len(starts)} filters are for aarch64")


main()
