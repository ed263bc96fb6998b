"""The columns that a caller asks for, and where a header has them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count

from fewtrials.errors import InputError, first_few
from fewtrials.tables.cells import is_blank, quote, spell
from fewtrials.tables.header import locate
from fewtrials.tables.sheets import Row, column_letters


@dataclass(frozen=True)
class Wanted:
    expected: list[str]
    names: list[str]  # the expected and the optional ones; with none, every column is named by its heading
    others: bool

    def named(
        self, header: Row, place: str, letters: Callable[[int], str] = column_letters
    ) -> dict[str, int]:
        """Each named column's position, in the table's own order."""
        found = locate(header, self.names)
        if missing := [name for name in self.expected if name not in found]:
            raise no_column(place, missing, header)
        if not self.names:
            for position, heading in _headings(header).items():
                found.setdefault(heading, []).append(position)
        for name, positions in found.items():
            if len(positions) > 1:
                first, second = map(letters, positions[:2])
                raise InputError(
                    f"In {place}: columns {first} and {second} are both {name!r}. Rename or remove one."
                )
        return {name: positions[0] for name, positions in sorted(found.items(), key=lambda item: item[1])}

    def with_others(self, header: Row, named: dict[str, int]) -> dict[str, int]:
        """Adds the other columns, if they are wanted. A heading that recurs is numbered: note, note (2)."""
        if not self.others:
            return named
        names, headings = {position: name for name, position in named.items()}, _headings(header)
        taken, written = set(self.names), set(headings.values())
        numbers = {heading: count(2) for heading in written}
        for position, heading in headings.items():
            if position not in names:
                numbered = (name for n in numbers[heading] if (name := f"{heading} ({n})") not in written)
                names[position] = next(name for name in chain([heading], numbered) if name not in taken)
                taken.add(names[position])
        return {name: position for position, name in sorted(names.items())}


def no_column(place: str, names: Sequence[str], header: Row) -> InputError:
    headings = [quote(cell) for cell in header if not is_blank(cell)]
    shown = first_few(headings, 20)
    return InputError(
        f"In {place}: there is no column {' or '.join(map(repr, names))}. "
        f"The headings are {shown or 'missing'}. Rename or add the column."
    )


def _headings(header: Row) -> dict[int, str]:
    return {position: spell(cell).strip() for position, cell in enumerate(header) if not is_blank(cell)}
