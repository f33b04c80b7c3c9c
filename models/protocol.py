"""The serial protocol's constants and sizes, which the bridge and the driver share: see docs/protocol.md."""

import struct
from enum import IntEnum, IntFlag

from svmgate.models.model import Model
from svmgate.models.packing import Packing
from svmgate.models.schema import Schema
from svmgate.models.storage import fingerprint

VERSION = 1
BAUD = 3_000_000
SYNC = 0xA5
# Only its start bit is low, so a run of these also realigns a receiver that lost the start bits.
FILLER = 0xFF
BUFFER_BYTES = 512
HASH_BYTES = 8
CRC_BYTES = 4

HEADER = struct.Struct("<BBHB")
"""Sync, kind, sequence number, rows. A reply starts with its request's header."""
DESCRIPTION = struct.Struct(f"<BBBH{HASH_BYTES}s")
"""Version, traits, bytes a value, values a row, hash of the model that the bitstream was built from."""
TRAILER = struct.Struct(f"<B{HASH_BYTES}s")
"""Status, hash of the model that the core holds."""
WRITE = struct.Struct("<II")
"""Address, word."""


class Kind(IntEnum):
    HELLO = ord("H")
    ROWS = ord("R")
    OPEN = ord("O")
    WRITE = ord("W")
    SEAL = ord("S")


class Status(IntFlag):
    DAMAGED = 1
    FAULT = 2
    OPEN = 4


class Traits(IntFlag):
    SIGNED = 1
    RELOADABLE = 2
    KEEPS_UP = 4


def model_hash(model: Model) -> bytes:
    return bytes.fromhex(fingerprint(model))[:HASH_BYTES]


def row_packing(schema: Schema) -> Packing:
    """A row on the line: every word at its own width, whatever beats the core takes."""
    return Packing(schema, len(schema.features))


def row_bytes(schema: Schema) -> int:
    return row_packing(schema).bits // 8


def frame_rows(schema: Schema) -> int:
    """The most rows in a request: the buffer holds two requests, so one arrives while one is answered."""
    return max((BUFFER_BYTES // 2 - HEADER.size - CRC_BYTES) // row_bytes(schema), 1)
