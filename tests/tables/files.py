"""Small files to read."""

import zipfile

import xlsxwriter

from fewtrials.tables.reading import read_table


def text_file(folder, content, encoding="utf-8"):
    path = folder / "results.csv"
    path.write_bytes(content.encode(encoding))
    return path


def column(folder, cells, delimiter=",", name="y"):
    """A table whose column B holds these cells, from row 2."""
    lines = [f"run{delimiter}{name}", *(f'{n}{delimiter}"{cell}"' for n, cell in enumerate(cells))]
    return read_table(text_file(folder, "\n".join(lines)), ["run", name])


def rewritten(path, *changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            for old, new in changes:
                data = data.replace(old, new)
            archive.writestr(name, data)
    return path


def workbook(folder, sheets, *, corner=(0, 0), hidden=()):
    """A cell is a value, or a (value, number format) pair."""
    path = folder / "results.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for row, cells in enumerate(rows, corner[0]):
                for place, cell in enumerate(cells, corner[1]):
                    value, style = cell if isinstance(cell, tuple) else (cell, None)
                    sheet.write(row, place, value, style and book.add_format({"num_format": style}))
    return path
