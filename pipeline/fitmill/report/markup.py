"""Text and tables as HTML that fits paper and phones, with no number cut in two."""

import re
from html import escape

from markupsafe import Markup

from fitmill.report.text import Grid

_PIECES = re.compile(r"((?<![\w.])-?\d[\d.]*(?:e[-+]?\d+)?(?![\w.]))|((?<!\*)\*(?!\*)|[/,])")
# In characters.
_GAP = 1
_PHONE = 41
_PAPER = 118
_WIDEST_CELL = 22
_LONGEST_NUMBER = 30
_LONGEST_MARKED = 20_000


def unbroken(text: str, is_formula: bool = True) -> Markup:
    """Escaped, and marked so that a line may end after an operator, but not inside a number."""
    if len(text) > _LONGEST_MARKED:  # A network, which nobody reads.
        return Markup(escape(text))
    parts = []
    end = 0
    for found in _PIECES.finditer(text):
        parts.append(escape(text[end : found.start()]))
        end = found.end()
        if found[1] and len(found[1]) <= _LONGEST_NUMBER:
            parts.append(f'<span class="nowrap">{found[1]}</span>')
        else:
            parts.append(found[0] + "<wbr>" * is_formula)
    return Markup("".join(parts) + escape(text[end:]))


def layout(table: Grid) -> Markup:
    """A table's attributes. Where its columns have no room, each row wraps into aligned cells."""
    if not table.has_header:
        return Markup('class="facts"')
    header, *body = table.rows
    words = []
    widths = []
    for heading, side, *cells in zip(header, table.sides, *body, strict=True):
        # A heading or text may wrap at its spaces, and a figure may not.
        pieces = [*heading.split(), *(cells if side == ">" else " ".join(cells).split())]
        words.append(max(map(len, pieces), default=0))
        widths.append(min(words[-1], _WIDEST_CELL) + _GAP)
    classes = {
        "wide": sum(widths) > _PHONE and len(widths) > 2,
        "wider": sum(widths) > _PAPER,
        "long": max(words) > _WIDEST_CELL,
    }
    cell = max(widths[:-1] if table.sides.endswith("<") and len(widths) > 1 else widths)
    names = " ".join(name for name, applies in classes.items() if applies)
    return Markup(f'class="{names}" style="--cell: {cell + _GAP}ch"')


def rows(table: Grid) -> Markup:
    """The body of a table that may be very long: a template's loop would be slow, and wordy."""
    row = "<tr>" + "".join(
        "<td>{}" if side == ">" else '<td class="left">{}' for side in table.sides
    )
    return Markup("\n".join(row.format(*map(escape, cells)) for cells in table.rows[1:]))
