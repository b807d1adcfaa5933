"""Wasm modules that trap: a minimal one that simulates a crashed filter, and a real one with an injected fault."""

import io

I32 = b"\x7f"
RETURN_NOTHING = b""
RETURN_ONE = b"\x41\x01"
TRAP = b"\x00"
# export name: (parameter count, result count, instructions)
FUNCTIONS = {
    "proxy_abi_version_0_2_1": (0, 0, RETURN_NOTHING),
    "proxy_on_memory_allocate": (1, 1, RETURN_ONE),
    "proxy_on_request_headers": (3, 1, TRAP),
}


def _prefix_length(content: bytes) -> bytes:
    assert len(content) < 128, "a length of 128 or more needs a multi-byte LEB128 encoding"
    return bytes([len(content)]) + content


def _encode_section(number: int, entries: list[bytes]) -> bytes:
    return bytes([number]) + _prefix_length(bytes([len(entries)]) + b"".join(entries))


def build_trapping_module() -> bytes:
    types = [
        b"\x60" + _prefix_length(I32 * parameters) + _prefix_length(I32 * results)
        for parameters, results, _ in FUNCTIONS.values()
    ]
    exports = [_prefix_length(name.encode()) + bytes([0, index]) for index, name in enumerate(FUNCTIONS)]
    return b"".join(
        [
            b"\0asm\1\0\0\0",
            _encode_section(1, types),
            _encode_section(3, [bytes([index]) for index in range(len(FUNCTIONS))]),
            _encode_section(5, [b"\x00\x01"]),  # one page of memory
            _encode_section(7, [*exports, _prefix_length(b"memory") + b"\x02\x00"]),
            _encode_section(10, [_prefix_length(b"\x00" + code + b"\x0b") for _, _, code in FUNCTIONS.values()]),
        ]
    )


def _read_leb128(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        value = value | (byte & 0x7F) << shift
        shift = shift + 7
    return value | byte << shift


def inject_trap(module: bytes, export: str) -> bytes:
    """A copy of `module` whose function `export` traps immediately."""
    stream = io.BytesIO(module)
    section_offsets = {}
    stream.seek(8)
    while section := stream.read(1):
        size = _read_leb128(stream)
        section_offsets[section[0]] = stream.tell()
        stream.seek(size, io.SEEK_CUR)
    stream.seek(section_offsets[2])
    import_count = _read_leb128(stream)
    stream.seek(module.index(_prefix_length(export.encode()) + b"\x00", section_offsets[7]) + len(export) + 2)
    index = _read_leb128(stream) - import_count
    stream.seek(section_offsets[10])
    _read_leb128(stream)
    for _ in range(index):
        stream.seek(_read_leb128(stream), io.SEEK_CUR)
    size = _read_leb128(stream)
    # No locals, then only `unreachable` instructions.
    stream.write(b"\x00" + TRAP * (size - 2) + b"\x0b")
    return stream.getvalue()
