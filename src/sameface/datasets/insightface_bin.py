"""InsightFace's `.bin` sets. They are pickles, so they are interpreted here and never unpickled."""

import hashlib
import pickletools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sameface.datasets.people import Sample
from sameface.datasets.protocol import Protocol, Row, listed
from sameface.errors import DataError

MAX_BIN_BYTES = 2_000_000_000
MAX_OPERATIONS = 2_000_000  # The published sets take under 300,000.
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = frozenset(
    "BINSTRING SHORT_BINSTRING BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8 BINUNICODE SHORT_BINUNICODE "
    "INT BININT BININT1 BININT2 LONG1".split()
)
_NAMES = frozenset(
    ["numpy ndarray", "numpy dtype", "_codecs encode"]
    + [
        f"numpy.{core}.{name}"
        for core in ("core", "_core")
        for name in ("multiarray _reconstruct", "multiarray scalar", "numeric _frombuffer")
    ]
)


@dataclass
class _Inert:
    """Stands for one of the few callables that such files name, or for its result."""

    name: str
    payload: Any = None


def read_bin(path: Path, name: str = "bin") -> Protocol:
    try:
        if path.stat().st_size > MAX_BIN_BYTES:
            raise ValueError(f"it is past the limit of {MAX_BIN_BYTES:,} bytes")
        images, flags = _interpret(path.read_bytes())
        same = list(_bytes(flags)) if isinstance(flags, _Inert) else [_flag(flag) for flag in flags]
        if len(images) != 2 * len(same):
            raise ValueError(f"it has {len(images)} images for {len(same)} pairs")
        by_object: dict[int, Sample] = {}
        by_content: dict[bytes, Sample] = {}
        for position, image in enumerate(images):
            if id(image) not in by_object:
                encoded = _bytes(image)
                fresh = Sample(encoded, f"image {position}", "")
                by_object[id(image)] = by_content.setdefault(hashlib.sha256(encoded).digest(), fresh)
    except (OSError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise DataError(f"{path} is not an InsightFace verification set: {error}.") from error
    samples = [by_object[id(image)] for image in images]
    return listed(
        name, [Row(a, b, bool(flag)) for a, b, flag in zip(samples[::2], samples[1::2], same, strict=True)], path
    )


def _flag(value: Any) -> bool:
    if isinstance(value, _Inert):
        return any(_bytes(value))
    if value not in (0, 1):
        raise ValueError("a label is neither true nor false")
    return bool(value)


def _bytes(value: Any) -> bytes:
    if isinstance(value, _Inert):
        return _bytes(value.payload)
    if isinstance(value, str):  # Python 2's strings, and protocol 2's spelling of bytes
        return value.encode("latin-1")
    if not isinstance(value, bytes | bytearray):
        raise ValueError(f"it holds a {type(value).__name__} where bytes belong")
    return bytes(value)


def _named(name: str) -> _Inert:
    if name not in _NAMES:
        raise ValueError(f"it asks to run {name[:80]!r}, which is refused")
    return _Inert(name)


def _interpret(data: bytes) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(start: int) -> list[Any]:
        taken, stack[start:] = stack[start:], []
        return taken

    for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
        if count >= MAX_OPERATIONS:
            raise ValueError(f"it is past the limit of {MAX_OPERATIONS:,} pickle operations")
        match opcode.name:
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case literal if literal in _LITERALS or literal in _CONSTANTS:
                stack.append(_CONSTANTS.get(literal, argument))
            case "EMPTY_LIST":
                stack.append([])
            case "MARK":
                marks.append(len(stack))
            case "APPEND" | "APPENDS":
                items = take(-1 if opcode.name == "APPEND" else marks.pop())
                stack[-1].extend(items)
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(take(marks.pop() if opcode.name == "TUPLE" else -int(opcode.name[-1]))))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "GLOBAL" | "STACK_GLOBAL":
                stack.append(_named(str(argument or " ".join(take(-2)))))
            case "REDUCE":
                function, arguments = take(-2)
                stack.append(_Inert(function.name, arguments[function.name.endswith("scalar")]))
            case "BUILD":
                state = stack.pop()
                stack[-1].payload = state[-1]
            case other:
                raise ValueError(f"it uses the pickle operation {other}, which is refused")
    return stack.pop()
