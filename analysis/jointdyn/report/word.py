"""A page of the report as a Word file. The same page always gives the same bytes."""

import io
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

from docx import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor
from lxml import html

from jointdyn.report.text import Html, join

_PAGE_CM, _MARGIN_CM = (21.0, 29.7), 2.0
_WIDTH_CM = _PAGE_CM[0] - 2 * _MARGIN_CM
_HEADINGS = {"h2": "Heading 1", "h3": "Heading 2"}
_INLINE = ("a", "b", "i", "em", "strong", "code", "span")
_ALARM = RGBColor(0xB0, 0x1E, 0x1E)
# XML cannot hold these, and a data file's cell may.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _parsed(page: str) -> Any:
    return html.fragment_fromstring(_printable(page), create_parent=True)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def tables_of(*sections: str) -> Html:
    """Their tables alone, but for those that are folded away."""
    found = _parsed("".join(sections)).xpath("//figure[.//table][not(ancestor::details)]")
    return join(Html(html.tostring(x, encoding="unicode", with_tail=False)) for x in found)


def word_file(title: str, page: str, results: Path) -> bytes:
    """Headings, paragraphs, lists, tables and figures. What the page folds away is left out."""
    writer = _Writer(_printable(title), results)
    writer.blocks(_parsed(page))
    saved, dated = io.BytesIO(), io.BytesIO()
    writer.document.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(dated, "w") as target:
        for name in source.namelist():  # A new entry has a fixed date.
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return dated.getvalue()


class _Writer:
    def __init__(self, title: str, results: Path) -> None:
        self.document: Any = Document()
        self.results, self.numbers = results, Counter[str]()
        about, page = self.document.core_properties, self.document.sections[0]
        about.title, about.author, about.comments = title[:255], "", ""
        page.page_width, page.page_height = map(Cm, _PAGE_CM)
        page.left_margin = page.right_margin = Cm(_MARGIN_CM)
        for name, size in {"Title": 16, "Heading 1": 13, "Heading 2": 11, "Caption": 9}.items():
            font = self.document.styles[name].font
            font.size, font.color.rgb, font.bold = Pt(size), RGBColor(0, 0, 0), name != "Caption"
        self.document.add_paragraph(title, "Title")

    def blocks(self, parent: Any) -> None:
        for element in _in_blocks(parent):
            if element.tag in ("p", "li", "pre", *_HEADINGS):
                style = (_HEADINGS | {"li": "List Bullet"}).get(element.tag)
                paragraph = _write(self.document.add_paragraph(style=style), element)
                for run in paragraph.runs if {"warning", "alarm"} & set(element.classes) else ():
                    run.font.color.rgb = _ALARM
            elif element.tag == "table":
                self._table(element)
            elif element.tag == "figcaption":
                self._caption(element)
            elif element.tag == "img":
                name = parent.get("id").removeprefix("figure-")
                width = Cm(min(_WIDTH_CM, int(element.get("width")) / 45))
                self.document.add_picture(str(self.results / f"figures/{name}.png"), width)
                self.document.paragraphs[-1].paragraph_format.keep_with_next = True
            elif isinstance(element.tag, str) and element.tag != "details":
                self.blocks(element)

    def _caption(self, element: Any) -> None:
        """It is numbered among those that this file shows."""
        lead = element.find("b")
        kind = lead.text.split()[0]
        self.numbers[kind] += 1
        lead.text = re.sub(r"\d+", str(self.numbers[kind]), lead.text, count=1)
        for links in element.find_class("sources"):
            links.drop_tree()
        layout = _write(self.document.add_paragraph(style="Caption"), element).paragraph_format
        layout.keep_with_next, layout.space_before = kind == "Table", Pt(14 * (kind == "Table"))

    def _table(self, element: Any) -> None:
        """With a journal's three rules, and a head that is repeated on each page."""
        lines = [line.xpath("th|td") for line in element.iter("tr")]
        table = self.document.add_table(len(lines), max(map(len, lines)))
        sizes = [_characters(lines, at) for at in range(len(table.columns))]
        widths = [Cm(min(_WIDTH_CM / sum(sizes), 0.24) * size) for size in sizes]
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for at, (row, line) in enumerate(zip(table.rows, lines, strict=True)):
            for cell, source, width in zip(row.cells, line, widths, strict=False):
                cell.width = width
                paragraph = _write(cell.paragraphs[0], source, bold=source.tag == "th")
                layout = paragraph.paragraph_format
                layout.space_before = layout.space_after = Pt(1.5)
                layout.keep_with_next = at < min(len(lines) - 1, 20)
                if "number" in source.classes:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                for run in paragraph.runs:
                    run.font.size = Pt(9 if sum(sizes) < 105 else 7.5)
                _rule(cell, ["top", "bottom"] if at == 0 else ["bottom"] * (at == len(lines) - 1))
        table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _in_blocks(parent: Any) -> list[Any]:
    """Its children, with any loose text gathered into paragraphs."""
    found = [loose := html.Element("p")]
    loose.text = parent.text
    for element in list(parent):
        if element.tag in _INLINE:
            loose.append(element)
        else:
            found += [element, loose := html.Element("p")]
            loose.text = element.tail
    return [x for x in found if x.tag != "p" or x.text_content().strip()]


def _characters(lines: list[list[Any]], column: int) -> int:
    """How wide a column should be. A title may wrap between its words, and so may a long cell."""
    title, *cells = (line[column].text_content() if line[column:] else "" for line in lines)
    return min(max(map(len, ["", *title.split(), *cells])), 34) + 3


def _rule(cell: Any, sides: list[str]) -> None:
    if sides:
        borders = OxmlElement("w:tcBorders")
        for side in sides:
            borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
        cell._tc.get_or_add_tcPr().append(borders)


def _write(paragraph: Any, element: Any, bold: bool = False) -> Any:
    """An element's text as runs, with its spaces as a browser would show them."""
    for link in element.xpath(".//a[starts-with(@href, '#')]"):
        link.tail = f" in the report{link.tail or ''}"
    last = " "
    for piece in element.xpath(".//text()"):
        owner = piece.getparent().getparent() if piece.is_tail else piece.getparent()
        tags = {owner.tag, *(outer.tag for outer in owner.iterancestors())}
        text = re.sub(r"[ \n\t\r]+", " ", piece)
        if text := text.lstrip(" ") if last.endswith(" ") else text:
            run, last = paragraph.add_run(text), text
            run.bold, run.italic = (bold or "b" in tags) or None, "i" in tags or None
    if runs := paragraph.runs:
        runs[-1].text = runs[-1].text.rstrip(" ")
    return paragraph
