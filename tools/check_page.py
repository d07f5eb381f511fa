"""Reads a page of `hitm report --html` in Chromium, by keyboard, in light and in dark.

Usage: check_page.py PAGE [TEXT...]. The page needs two findings, and must show each TEXT.
"""

import shutil
import sys
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser, expect, sync_playwright


def check(browser: Browser, url: str, scheme: Literal["light", "dark"], texts: list[str]) -> str:
    """Opens and closes the second finding, and returns the page's colour."""
    page = browser.new_page(color_scheme=scheme)
    messages: list[str] = []
    requests: list[str] = []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)

    second = page.locator("#finding-2")
    expect(second).to_be_hidden()
    # The table, then the links of its first two rows.
    for key in ["Tab", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(second.locator(".line")).to_be_in_viewport()
    expect(second.locator(".advice")).to_be_visible()
    shown = page.inner_text("body")
    for text in texts:
        assert text in shown, f"the page does not show {text}"
    page.locator("summary").nth(1).press("Enter")
    expect(second).to_be_hidden()

    expect(page.locator("script, img, iframe")).to_have_count(0)
    assert messages == [], messages
    assert requests == [url], requests
    return str(page.evaluate("getComputedStyle(document.body).backgroundColor"))


def main() -> None:
    url, texts = Path(sys.argv[1]).resolve().as_uri(), sys.argv[2:]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        assert check(browser, url, "light", texts) != check(browser, url, "dark", texts)


if __name__ == "__main__":
    main()
