"""libarchive, loaded only for a core that needs it."""

def unpack_core(
    source: int, sink: int, name: bytes, place: bytes, /
) -> tuple[bytes | None, bytes | None]:
    """Give why there is no core, and what was wrong with the stream if there is one."""
