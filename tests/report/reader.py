# SPDX-License-Identifier: GPL-2.0-or-later
"""reader.py SCENARIO COMMAND...: uses page.html with real clicks and keys, for reading.bats.

COMMAND starts Chromium, which is driven through the DevTools protocol on a pair of pipes.
"""
import fcntl
import json
import os
import pathlib
import subprocess
import sys
import time

KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowRight": 39}
LISTED = "texts('#function-table td.name')"
OPENED = "texts('dialog[open] h2').join()"
HELPERS = """
var all = (selector) => [...document.querySelectorAll(selector)];
var texts = (selector) => all(selector).map((node) => node.textContent);
"""


class Browser:
    def __init__(self, command):
        (their_input, ours), (replies, their_output) = os.pipe(), os.pipe()

        def connect():
            for number, end in enumerate([fcntl.fcntl(end, fcntl.F_DUPFD, 20)
                                          for end in (their_input, their_output)]):
                os.dup2(end, 3 + number)

        self.process = subprocess.Popen([*command, "--remote-debugging-pipe"], preexec_fn=connect,
                                        close_fds=False)
        os.close(their_input)
        os.close(their_output)
        self.requests, self.replies = open(ours, "wb", 0), open(replies, "rb", 0)
        self.unread, self.sent, self.session = b"", 0, {}

    def call(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        self.requests.write(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                self.unread += self.replies.read(1 << 16) or sys.exit("the browser has ended")
            message, self.unread = self.unread.split(b"\0", 1)
            reply = json.loads(message)
            assert reply.get("method") != "Runtime.exceptionThrown", reply
            if reply.get("id") == self.sent:
                assert "error" not in reply, reply
                return reply["result"]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=HELPERS + expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def expect(self, expression, wanted=True):
        deadline = time.monotonic() + 30
        while (got := self.value(expression)) != wanted:
            assert time.monotonic() < deadline, f"{expression}: expected {wanted!r}, got {got!r}"
            time.sleep(0.05)

    def new_tab(self, fragment="", width=1200):
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=500, deviceScaleFactor=1,
                  mobile=False)
        self.call("Page.navigate", url=pathlib.Path("page.html").resolve().as_uri() + fragment)
        self.expect("location.protocol + document.readyState", "file:complete")

    def click(self, selector, text=None, across=0.5, down=0.5):
        x, y = self.value(f"""{{
            const [selector, text] = {json.dumps([selector, text])};
            const node = all(selector).find((node) => text === null || node.textContent === text);
            node.scrollIntoView({{ block: 'nearest' }});
            const box = node.getBoundingClientRect();
            [box.left + {across} * box.width, box.top + {down} * box.height] }}""")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEY_CODES[key],
                      text="\r" * (key == "Enter"))

    def search(self, text):
        self.click("#search")
        self.value("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def tab_to(self, selector):
        for _ in range(200):
            self.press("Tab")
            if self.value(f"document.activeElement.matches({json.dumps(selector)})"):
                return
        sys.exit(f"Tab never reaches {selector}")


def address_of(name, offset=0):
    symbols = subprocess.check_output(["nm", "program"], text=True).split()
    return hex(int(symbols[symbols.index(name) - 2], 16) + offset)


def state(browser):
    def expect_same():
        browser.expect(LISTED, listed)
        browser.expect("[search.value, Math.round(scrollY)]", ["many1", scroll])

    browser.new_tab()
    browser.search("many1")
    browser.click("#function-table button", "Function")
    browser.click("#function-table button", "Function")
    listed = sorted((f"many{n}" for n in (1, *range(10, 20))), reverse=True)
    browser.expect(LISTED, listed)
    browser.click("#function-table button", "many12")
    browser.expect(OPENED, "many12")
    scroll, fragment = browser.value("[Math.round(scrollY), location.hash]")
    assert scroll > 0

    browser.press("Escape")
    browser.expect(OPENED, "")
    for opened in "many12", "":
        browser.value("history.back()")
        browser.expect(OPENED, opened)
        expect_same()
    browser.new_tab(fragment)
    browser.expect(OPENED, "many12")
    expect_same()

    browser.new_tab("#" + address_of("wide", 0x46))
    browser.expect(OPENED, "wide")
    browser.expect("texts('tr.found:not([hidden]) .label')", ["+0x46"])
    browser.new_tab("#0x1234")
    browser.expect("missing.textContent.includes('0x1234')")


def heat(browser):
    browser.new_tab()
    width, height, shown = browser.value("""{ const map = all('#overviews canvas')[0];
        const box = map.getBoundingClientRect(); [box.width, box.height, byId('heat-scale').textContent] }""")
    assert "64 bytes" in shown, shown
    for cell, hottest in enumerate(["wide", "narrow"]):
        browser.click("#overviews canvas", across=(cell + 0.5) / 64, down=width / 128 / height)
        browser.expect(OPENED, hottest)
        browser.press("Escape")
        browser.expect(OPENED, "")


def filtered(browser):
    browser.new_tab()
    browser.expect("filter.checkVisibility() && filter.innerText.includes('filtered')")
    browser.expect("filter.innerText.includes('many2*')")
    browser.expect(f"{LISTED}.length", 11)


def not_sampled(browser):
    browser.new_tab()
    browser.expect("filter.checkVisibility()", False)
    browser.click("#function-table button", "wide")
    browser.expect("texts('tr.fold').some((text) => text.includes('not sampled'))")
    browser.expect("/never ran|not run/.test(document.body.innerText)", False)
    browser.expect("legend.innerText.includes('not sampled')")


def outcomes(browser):
    browser.new_tab()
    rows = browser.value("""all('#outcome-table tbody tr').filter((row) => row.cells[0].querySelector('button'))
        .map((row) => [row.cells[0].textContent, Number(row.cells[2].textContent)])""")
    assert len(rows) > 2, rows
    for outcome, count in rows:
        browser.click("#outcome-table button", outcome)
        while not browser.value("more.hidden"):
            browser.click("#more")
        browser.expect("texts('#function-table .outcome')", [outcome] * count)


def second_input(browser):
    browser.new_tab()
    browser.click("#comparison button", "only_second")
    browser.expect(OPENED, "only_second")
    browser.expect("texts('dialog td.text')[0].startsWith('inc')")
    browser.new_tab(browser.value("location.hash"))
    browser.expect(OPENED, "only_second")
    browser.press("Escape")
    browser.tab_to("#listed-input")
    browser.press("ArrowRight")
    browser.expect(LISTED, ["only_second", "wide"])


def narrow(browser):
    fits = "document.documentElement.scrollWidth <= innerWidth"
    browser.new_tab(width=360)
    browser.expect("innerWidth", 360)
    browser.expect(fits)
    browser.click("#function-table button", "wide")
    browser.expect(OPENED, "wide")
    browser.expect("all('dialog, #close').every((node) => node.getBoundingClientRect().right <= innerWidth)")
    browser.click("#close")
    browser.expect(OPENED, "")


def keyboard(browser):
    clickable = "all('main *').filter((node) => node.onclick && node.checkVisibility())"
    browser.new_tab()
    for _ in range(browser.value(f"{clickable}.length") + 30):
        browser.press("Tab")
        browser.value("document.activeElement.wasReached = true")
    browser.expect(f"{clickable}.length > 30 && {clickable}.every((node) => node.wasReached)")

    browser.new_tab()
    browser.tab_to("canvas")
    browser.press("ArrowRight")
    browser.press("Enter")
    browser.expect(OPENED, "narrow")
    browser.tab_to("dialog td.label button")
    browser.press("Enter")
    browser.expect("all('tr.found').length", 1)


def searching(browser):
    browser.new_tab()
    for text, found in [("many?7", ["many17", "many27"]), ("*rr*", ["narrow"]), ("many[23]", ["many2", "many3"]),
                        (address_of("narrow", 2), ["narrow"])]:
        browser.search(text)
        browser.expect(f"{LISTED}.sort()", found)
    browser.press("Enter")
    browser.expect("texts('tr.found .label')", ["+0x2"])


def main():
    browser = Browser(sys.argv[2:])
    try:
        globals()[sys.argv[1]](browser)
    finally:
        browser.requests.close()
        browser.process.wait()


main()
