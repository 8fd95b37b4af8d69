"""What tests import: a strict RESP client, its reply types, and servers to point it at."""

from .client import Client, encode
from .replies import FALSE, NULL_ARRAY, TRUE, BigNumber, Double, Error, Map, Push, Set, Verbatim
from .server import Config, Server, free_port
from .waiting import run_together, wait_until

__all__ = [
    "BigNumber",
    "Client",
    "Config",
    "Double",
    "Error",
    "FALSE",
    "Map",
    "NULL_ARRAY",
    "Push",
    "Server",
    "Set",
    "TRUE",
    "Verbatim",
    "encode",
    "free_port",
    "run_together",
    "wait_until",
]
