"""What the tests of pages ask of a browser."""

HOSTILE = "<img src=x onerror=alert(1)> $a^$ </svg></script>"
PHONE = {"width": 390, "height": 800}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

_CUT_NUMBERS = """() => {
  const cut = [];
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode;
    if (node.parentElement.closest("svg, script, option")) continue;
    for (const found of node.data.matchAll(/\\d+\\.\\d+(e[-+]\\d+)?/g)) {
      const range = new Range();
      range.setStart(node, found.index);
      range.setEnd(node, found.index + found[0].length);
      const boxes = [...range.getClientRects()];
      if (boxes.length > 1 || boxes.some((box) => box.right > innerWidth)) cut.push(found[0]);
    }
  }
  return cut;
}"""


def assert_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert not (cut := page.evaluate(_CUT_NUMBERS)), cut


def has_its_data_drawn(report):
    """In charts, or in the cards that the page draws."""
    return 'id="fitted"' in report or 'id="band"' in report or '"packed"' in report
