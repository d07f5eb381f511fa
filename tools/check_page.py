"""Reads hitm's pages in Chromium: in light and in dark, on a phone's screen and on paper.

Usage: check_page.py FOLDER. Beside each NAME.html is NAME.json, the report of its findings.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any, Literal

from playwright.sync_api import Page, expect, sync_playwright

WIDE = 1280
PHONE = 390
# A4, less the usual margins.
PAPER = 718

# The letter of what is painted at the middle of each of a track's cells.
PAINTED = """([track, cells]) => {
  track.scrollIntoView({block: "center"});
  const {left, width, top, height} = track.getBoundingClientRect();
  return Array.from({length: cells}, (_, cell) => {
    const shown = document.elementFromPoint(left + width * (cell + 0.5) / cells, top + height / 2);
    if (shown === track) return ".";
    if (shown?.parentElement !== track) return "?";
    return getComputedStyle(shown).backgroundImage.includes("gradient") ? "W" : "r";
  }).join("");
}"""

# Text that reaches past the page, its card, its cell or its box, or that is not drawn at all.
# A box may lose its name, since the key has it, and a phone's table has no row of headings.
CUT_OFF = """() => {
  const cut = [], walk = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walk.nextNode()) {
    const text = walk.currentNode, parent = text.parentElement, range = new Range();
    range.selectNode(text);
    const drawn = range.getBoundingClientRect();
    const room = parent.closest(".box, .who, td, li, .card, body").getBoundingClientRect();
    const isDrawn = drawn.width > 0 && parent.checkVisibility();
    const fits = drawn.left >= Math.max(room.left, 0) - 1
      && drawn.right <= Math.min(room.right, innerWidth) + 1;
    if (text.data.trim() && (isDrawn ? !fits : !parent.closest(".box, thead, .back"))) {
      cut.push(text.data);
    }
  }
  return document.documentElement.scrollWidth > innerWidth ? [...cut, "the page"] : cut;
}"""


def check_pictures(page: Page, findings: list[dict[str, Any]]) -> None:
    def painted(selector: str, cells: int) -> list[str]:
        tracks = page.query_selector_all(f"{selector} .track")
        return [page.evaluate(PAINTED, [track, cells]) for track in tracks]

    pictured = [(number, it["picture"]) for number, it in enumerate(findings, 1) if it["picture"]]
    assert pictured
    for number, picture in pictured[:2]:
        at, size = f"#finding-{number}", len(picture["bytes"])
        threads = picture["threads"]
        assert painted(f"{at} .all", size) == [picture["bytes"]], at
        assert painted(f"{at} .function", size) == [it["bytes"] for it in picture["functions"]], at
        assert set(painted(f"{at} .line .thread", size)) == {it["bytes"] for it in threads}, at
        times = [it["over_time"] for it in threads]
        assert painted(f"{at} .owners .thread", len(times[0])) == times, at


def check_links(page: Page) -> None:
    """Goes from the table to its last finding and back, by keyboard."""
    link = page.locator("#findings a").last
    section = page.locator(str(link.get_attribute("href")))
    link.press("Enter")
    expect(section.locator("h2")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Tab")
    expect(section.locator(".back")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("tr:target").locator("a")).to_have_text(link.inner_text())
    expect(link).to_be_in_viewport(ratio=1)


def check(page: Page, path: Path) -> None:
    messages: list[str] = []
    requests: list[str] = []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    findings = json.loads(path.with_suffix(".json").read_text())["findings"]

    media: list[tuple[int, Literal["screen", "print"]]]
    media = [(WIDE, "screen"), (PHONE, "screen"), (PAPER, "print")]
    for width, medium in media:
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(media=medium)
        cut = page.evaluate(CUT_OFF)
        assert cut == [], f"{path.name} at {width} pixels cuts off {cut}"
        check_pictures(page, findings)
        if medium == "screen":
            check_links(page)

    colour = "getComputedStyle(document.body).color"
    page.emulate_media(media="screen", color_scheme="light")
    light = page.evaluate(colour)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colour) != light
    page.emulate_media(media="print")
    assert page.evaluate(colour) == light, "it would print pale text on white paper"

    assert "`" not in "".join(page.locator(".story, .advice, .fact, .rest").all_inner_texts())
    expect(page.locator("script, img, iframe")).to_have_count(0)
    assert messages == [], messages
    assert requests == [path.as_uri()], requests


def main() -> None:
    paths = sorted(Path(sys.argv[1]).resolve().glob("*.html"))
    assert paths
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path in paths:
            with browser.new_page() as page:
                check(page, path)


if __name__ == "__main__":
    main()
