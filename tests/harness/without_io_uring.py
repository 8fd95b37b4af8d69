#!/usr/bin/python3
"""Runs the server under test with io_uring refused, as the default seccomp profiles of containers do."""

import ctypes
import errno
import os
import struct
import sys

IO_URING_SETUP = 425  # On every architecture.
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000
SET_SECCOMP, SET_NO_NEW_PRIVILEGES, MODE_FILTER = 22, 38, 2

steps = [
    (LOAD_WORD, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, IO_URING_SETUP),
    (RETURN, 0, 0, FAIL_WITH | errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(SET_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert (
    prctl(SET_SECCOMP, ctypes.c_ulong(MODE_FILTER), struct.pack("HP", len(steps), ctypes.addressof(code)))
    == 0
)
os.execv(os.environ["SHERD_BINARY"], sys.argv)
