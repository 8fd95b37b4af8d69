#!/usr/bin/python3
"""Runs the server under test with a call of io_uring refused, as containers and old kernels refuse them.

SHERD_REFUSE names the call and the error, such as "setup EPERM".
"""

import ctypes
import errno
import os
import struct
import sys

CALLS = {"setup": 425, "enter": 426, "register": 427}  # On every architecture.
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000
SET_SECCOMP, SET_NO_NEW_PRIVILEGES, MODE_FILTER = 22, 38, 2

call, error = os.environ["SHERD_REFUSE"].split()
steps = [
    (LOAD_WORD, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, CALLS[call]),
    (RETURN, 0, 0, FAIL_WITH | getattr(errno, error)),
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
