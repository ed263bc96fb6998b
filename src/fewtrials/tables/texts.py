"""Many texts as one array of UTF-8 bytes, padded to whole words, so that none needs a Python object."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewtrials.arrays import Ints
from fewtrials.tables.cells import spell

Texts: TypeAlias = NDArray[np.bytes_]

WORD = 8  # bytes
SEPARATOR = "\0"  # between texts that are joined; no text file holds it
SHORT = 64  # bytes, up to which texts of any length share an array

_FIRST_BYTES = np.array([256**count - 1 for count in range(WORD + 1)], "<u8")
_SLOT_BITS = 17
_SCATTERING = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplier: 2**64 over the golden ratio


def encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def joined(texts: Texts) -> str:
    return decode(b"\0".join(texts.tolist()))


def as_strings(texts: Texts) -> list[str]:
    return joined(texts).split(SEPARATOR) if len(texts) else []


def as_bytes(texts: Texts) -> NDArray[np.uint8]:
    """A row for each text, which shares its memory."""
    return texts.view(np.uint8).reshape(len(texts), texts.itemsize)


def cut_out(data: bytes, starts: Ints, lengths: Ints) -> Iterator[tuple[Ints | slice, Texts]]:
    """These stretches of data, which has room after its end, in sets of like length: places, and texts."""
    if lengths.max(initial=0) <= SHORT:
        yield slice(None), _padded(data, starts, lengths)
        return
    doublings = np.frexp(lengths // SHORT)[1]
    for size in np.unique(doublings):
        places = np.flatnonzero(doublings == size)
        yield places, _padded(data, starts[places], lengths[places])


def in_arrays(texts: Sequence[bytes]) -> Iterator[tuple[Ints | slice, Texts]]:
    """As `cut_out`."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return cut_out(b"".join([*texts, room_for(lengths)]), np.cumsum(lengths) - lengths, lengths)


def as_texts(cells: NDArray[Any]) -> Iterator[tuple[Ints | slice, Texts]]:
    """As `cut_out`, from any cells. NaN is blank."""
    if cells.dtype.kind in "iu":
        return iter([(slice(None), cells.astype(f"S{3 * WORD}"))])
    return in_arrays([b"" if x != x else encode(spell(x).replace(SEPARATOR, " ")) for x in cells.tolist()])


def room_for(lengths: Ints) -> bytes:
    return bytes(int(lengths.max(initial=0)) + WORD)


def _padded(data: bytes, starts: Ints, lengths: Ints) -> Texts:
    width = WORD * -(-int(lengths.max(initial=1)) // WORD)
    at_each_byte: Texts = np.ndarray(len(data) - width + 1, f"S{width}", data, strides=(1,))
    texts = at_each_byte[starts]
    shorten(texts, lengths)
    return texts


def shorten(texts: Texts, lengths: Ints) -> None:
    words = _words(texts).T
    words &= _FIRST_BYTES.take(lengths - WORD * np.arange(len(words))[:, None], mode="clip")


def without_repeats(texts: Texts) -> tuple[Texts, Ints]:
    """Texts that stand for all of these, and each one's position among them. A few may still recur.

    A hash table in one pass, since sorting takes five times as long. A text whose slot another has taken
    stands for itself.
    """
    words, rows, bits = _words(texts), np.arange(len(texts)), min(len(texts).bit_length() + 1, _SLOT_BITS)
    hashes = words @ np.cumprod(np.full(words.shape[1], _SCATTERING))
    slots, holders = (hashes >> np.uint64(64 - bits)).view(np.int64), np.empty(2**bits, np.int64)
    holders[slots] = rows
    leaders = holders.take(slots)
    crowded_out = np.flatnonzero(words.take(leaders, axis=0) != words) // words.shape[1]
    leaders[crowded_out] = crowded_out
    chosen = np.flatnonzero(leaders == rows)
    rows[chosen] = np.arange(len(chosen))
    return texts.take(chosen), rows.take(leaders)


def shapes_of(texts: Texts) -> tuple[list[str], Ints]:
    """The texts with 9 for each digit, as `without_repeats` gives them."""
    codes = as_bytes(texts)
    below_nine = ord("9") - codes
    shapes, places = without_repeats((codes + below_nine * (below_nine < 10)).view(texts.dtype).ravel())
    return as_strings(shapes), places


def _words(texts: Texts) -> NDArray[np.uint64]:
    return as_bytes(texts).view("<u8")
