"""Which columns of a table of gradings name the variant."""

from collections.abc import Iterable, Sequence

from fewtrials.arrays import Ints
from fewtrials.record.pairing import row_codes
from fewtrials.tables.table import Table

# Repeats of a pair may differ in a column whose values meet about one example each, of at least so many.
FEW_EXAMPLES = 20


def remarks(table: Table, names: Sequence[str], across: Sequence[str]) -> list[str]:
    """Those of these columns that tell of a grading or its example, as a latency or a topic does.

    As factors they would split each variant into several, none of which meets all the examples.
    """
    if not len(table) or not all(name in table for name in across):
        return []
    codes = {name: table.coded_texts(name)[1] for name in {*names, *across}}
    examples = row_codes(*(codes[name] for name in across))

    def kinds(columns: Iterable[str], *others: Ints) -> int:
        return int(row_codes(*(codes[name] for name in columns), *others).max()) + 1

    given = [name for name in names if name not in across]
    reach = {name: kinds([name], examples) / kinds([name]) for name in given}
    kept = sorted(given, key=reach.__getitem__)
    for name in kept[:-1]:
        rest = [other for other in kept if other != name]
        unique = reach[name] < 2 and kinds(across) >= FEW_EXAMPLES
        if kinds(rest) > 1 and (unique or kinds(rest, examples) == kinds(kept, examples)):
            kept = rest
    # One that only describes the variants, as a prompt's text does, splits none.
    return [name for name in given if name not in kept and kinds([*kept, name]) > kinds(kept)]
