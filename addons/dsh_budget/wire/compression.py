"""Undo a content encoding, with a bound on what comes out."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

import brotli
import zstandard

_GZIP_OR_ZLIB = 47
_RAW_DEFLATE = -15
_PIECE_BYTES = 1 << 20
_BROTLI_FEED_BYTES = 32  # its decoder takes no bound, and a dozen bytes can stand for 16 MB


class TooLarge(ValueError):
    pass


def decompress(content: bytes, encoding: str, limit: int) -> bytes:
    """As much as can be decoded, since a stream may have been cut short. An unknown encoding is left as it is."""
    for name in reversed(encoding.lower().split(",")):
        if decoder := _DECODERS.get(name.strip()):
            content = _gather(decoder(content), limit)
    return content


def _gather(pieces: Iterator[bytes], limit: int) -> bytes:
    gathered = bytearray()
    with suppress(zlib.error, brotli.error, zstandard.ZstdError):
        for piece in pieces:
            gathered += piece
            if len(gathered) > limit:
                raise TooLarge
    return bytes(gathered)


def _inflate(content: bytes, framing: int = _GZIP_OR_ZLIB) -> Iterator[bytes]:
    decoder = zlib.decompressobj(framing)
    # A kilobyte inflates to a megabyte at most.
    for start in range(0, len(content), 1024):
        rest = content[start : start + 1024]
        while rest:
            if decoder.eof:  # gzip allows several members in a row
                decoder = zlib.decompressobj(framing)
            yield decoder.decompress(rest)
            rest = decoder.unused_data


def _deflate(content: bytes) -> Iterator[bytes]:
    has_zlib_header = int.from_bytes(content[:2]) % 31 == 0
    if has_zlib_header:
        return _inflate(content)
    return _inflate(content, _RAW_DEFLATE)


def _brotli(content: bytes) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    for start in range(0, len(content), _BROTLI_FEED_BYTES):
        yield decoder.process(content[start : start + _BROTLI_FEED_BYTES])


def _zstd(content: bytes) -> Iterator[bytes]:
    reader = zstandard.ZstdDecompressor().stream_reader(content, read_across_frames=True)
    while piece := reader.read(_PIECE_BYTES):
        yield piece


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _inflate,
    "x-gzip": _inflate,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
