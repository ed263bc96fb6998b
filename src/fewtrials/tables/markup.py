"""What a workbook's values do not tell, from its XML: percent formats, stale formulas, the grid's size."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from xml.etree import ElementTree
from zipfile import ZipFile

from fewtrials.tables.regridding import VALUE, is_no_date, regrid
from fewtrials.tables.sheets import column_position

_BUILT_IN_PERCENT_FORMATS = {"9", "10"}
# Those that are no date or time. The rest depend on the language.
_BUILT_IN_NUMBER_FORMATS = set(map(str, (*range(14), *range(37, 45), 48, 49)))
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # in a format, "%" in quotes is only a suffix
_ADDRESS = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"')
# A cell that has only a format closes itself, and takes no room in the grid.
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d+"[^<>/]*>')
_ROW = re.compile(rb' r="[A-Z]+(\d{1,12})"[^<>/]*>')
_PREFIX = re.compile(rb"<((?:\w+:)?)sheetData")
_CELL_END = re.compile(rb"</(?:\w+:)?c>")


@dataclass(frozen=True)
class SheetMarkup:
    member: str  # of the archive
    xml: bytes
    percent_styles: list[int]
    awaits_calculation: bool
    # If the sheet was written anew, the true place of each row and column.
    row_places: Sequence[int] = ()
    column_places: Sequence[int] = ()

    def mended(self, date_styles: list[int]) -> "SheetMarkup":
        """In a form that calamine, which fills a whole grid and fails on a date out of range, can read."""
        cell = b"<" + self._prefix + b"c"
        # Well above the 26 columns that `area` takes a narrow sheet to have.
        sparse = self.area > 100_000 + 30 * self.xml.count(b"</" + self._prefix + b"c>")
        unaddressed = re.search(cell + rb'(?=[\s>/])(?! r="|[^<>]* r=")', self.xml)
        dated = rb' s="(?:%b)"[^<>/]*>\s*(?:</?(?:\w+:)?f\b[^<>]*>[^<]*){0,2}<(?:\w+:)?v>([^<]+)'
        styles = b"|".join(b"%d" % style for style in date_styles)
        if (
            sparse
            or unaddressed
            or (styles and any(map(is_no_date, set(re.findall(dated % styles, self.xml)))))
        ):
            xml, rows, columns = regrid(self.xml, self._prefix, date_styles)
            return replace(self, xml=xml, row_places=rows, column_places=columns)
        return self

    @cached_property
    def _prefix(self) -> bytes:
        return found[1] if (found := _PREFIX.search(self.xml)) else b""

    @cached_property
    def area(self) -> int:
        """At least as many cells as the grid has."""
        if self.row_places:
            return len(self.row_places) * len(self.column_places)
        width = max(map(column_position, set(_FAR_COLUMN.findall(self.xml))), default=25) + 1
        last = self.xml.rfind(b"</" + self._prefix + b"c>")
        tail = self.xml[max(last - 100_000, 0) :]  # rows are stored in order
        return width * max(map(int, _ROW.findall(tail)), default=0)

    def percentages(self) -> Iterator[tuple[int, int]]:
        for style in self.percent_styles:
            for found in re.finditer(rb' s="%d"[^<>/]*>' % style, self.xml):
                yield from _addresses(self._tag_before(found.end()))

    def uncalculated(self) -> Iterator[tuple[int, int]]:
        """A program that writes a formula stores no value with it, or a 0 and a request to calculate."""
        for found in re.finditer(b"<" + self._prefix + b"f[ >/]", self.xml):
            tag, end = self._tag_before(found.start()), _CELL_END.search(self.xml, found.end())
            if end is None:
                return
            value = VALUE.search(self.xml, found.end(), end.start())
            if (value[1] == b"0" and self.awaits_calculation) if value else b't="str"' not in tag:
                yield from _addresses(tag)

    def _tag_before(self, position: int) -> bytes:
        return self.xml[self.xml.rfind(b"<", 0, position) : position]


class Markup:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        workbook = self._parse("workbook.xml")
        links = self._parse("_rels/workbook.xml.rels")
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        self._sheets = {
            sheet.attrib["name"]: targets[value]
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value
        }
        self._awaits_calculation = any(
            settings.get("fullCalcOnLoad") in ("1", "true") for settings in workbook.iterfind("{*}calcPr")
        )
        formats = self._formats() if "xl/styles.xml" in archive.namelist() else []
        self._percent_styles = [style for style, code in enumerate(formats) if "%" in _LITERAL.sub("", code)]
        self._date_styles = [style for style, code in enumerate(formats) if re.search("(?i)[dmyhs]", code)]

    def sheet(self, name: str) -> SheetMarkup:
        member = _member(self._sheets[name])
        marks = SheetMarkup(
            member, self._archive.read(member), self._percent_styles, self._awaits_calculation
        )
        return marks.mended(self._date_styles)

    def _formats(self) -> list[str]:
        """Each style's number format, or one of the same kind."""
        styles = self._parse("styles.xml")
        codes = dict.fromkeys(_BUILT_IN_NUMBER_FORMATS, "0") | dict.fromkeys(_BUILT_IN_PERCENT_FORMATS, "0%")
        for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[custom.get("numFmtId", "")] = custom.get("formatCode", "")
        return [codes.get(style.get("numFmtId", "0"), "d") for style in styles.iterfind("{*}cellXfs/{*}xf")]

    def _parse(self, name: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(_member(name)))


def _member(name: str) -> str:
    return name[1:] if name.startswith("/") else f"xl/{name}"


def _addresses(tag: bytes) -> Iterator[tuple[int, int]]:
    for letters, digits in _ADDRESS.findall(tag):
        yield max(int(digits) - 1, 0), column_position(letters)
