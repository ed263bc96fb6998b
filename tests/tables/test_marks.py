"""A file's decimal marks, whichever of its columns are read."""

import pytest

from fewtrials.errors import InputError
from fewtrials.tables.reading import read_table
from tests.tables.files import text_file


def outcomes(folder, delimiter, beside, cells, **options):
    rows = [("x", "y"), *zip(beside, cells, strict=True)]
    text = "\n".join(delimiter.join(f'"{cell}"' for cell in row) for row in rows)
    return read_table(text_file(folder, text), ["y"], **options).numbers("y").tolist()


@pytest.mark.parametrize("options", [{}, {"others": True}, {"optional": ["x"]}])
@pytest.mark.parametrize(
    ("delimiter", "beside", "cells"),
    [
        ("\t", ["0,5", "1,5"], ["850", "1.130"]),
        ("|", ["2,5", "1,5"], ["1.120", "1.130"]),
        (";", ["0.5", "1.5"], ["850", "1,130"]),
        (",", ["0,5", "1,5"], ["1.120", "1.130"]),
        (",", ["2,5", "1,5"], ["850", "1.130"]),
    ],
)
def test_mixed_marks_settle_nothing(tmp_path, options, delimiter, beside, cells):
    with pytest.raises(InputError, match=rf"could mean 11.0 or 1\.1.*decimal \w+ in '{beside[0]}'"):
        outcomes(tmp_path, delimiter, beside, cells, **options)


def test_a_mark_far_down_a_column_is_seen(tmp_path):
    with pytest.raises(InputError, match="could mean"):
        outcomes(tmp_path, "\t", ["1"] * 300 + ["1,5"], ["1.130"] * 301, others=True)


@pytest.mark.parametrize(
    ("delimiter", "beside", "cells", "numbers"),
    [
        (",", ["1,2", ""], ["2.450", "1.130"], [2.45, 1.13]),
        (",", ["1,2", "3,4"], ["2", "1.130"], [2, 1.13]),
        ("\t", ["1,2", "rerun"], ["2.450", "1.130"], [2.45, 1.13]),
        ("\t", ["0,5", "1,5"], ["0.850", "1.130"], [0.85, 1.13]),
        (";", ["01.03", "02.03.2027"], ["850", "1,130"], [850, 1.13]),
    ],
)
def test_a_list_or_a_date_is_no_mark_and_a_column_may_show_its_own(
    tmp_path, delimiter, beside, cells, numbers
):
    assert outcomes(tmp_path, delimiter, beside, cells, others=True) == numbers
