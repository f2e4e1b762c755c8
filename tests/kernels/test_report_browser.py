"""The flame graph in headless Chromium, under a real mouse and keyboard."""
import base64
import json
import os
import signal
import subprocess

import perfdata
from perfdata import hostile, small


class Browser:
    """One tab, driven through the DevTools protocol on a pair of pipes."""

    def __init__(self, profile):
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                 "--remote-debugging-pipe", f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        self.process = subprocess.Popen(["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self.session, self.events = {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1000, height=600, deviceScaleFactor=1, mobile=False)

    def close(self):
        self.call("Browser.close")
        try:
            self.process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)

    def receive(self):
        data = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium quit"
            data += byte
        message = json.loads(data)
        self.events.append(message.get("method"))
        return message

    def call(self, method, **params):
        self.process.stdin.write(json.dumps(dict(id=1, method=method, params=params, **self.session)).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def text(self, id):
        return self.value(f"document.getElementById('{id}').textContent")

    def frames(self):
        """Each visible frame: its label and its box on the screen."""
        return self.value("""Array.from(document.querySelectorAll('#frames rect'),
            rect => [rect.nextSibling.textContent, rect.getBoundingClientRect().toJSON()])
            .filter(pair => pair[1].width)""")

    def mouse(self, box, *actions):
        for action in "mouseMoved", *actions:
            self.call("Input.dispatchMouseEvent", type=action, x=box["x"] + box["width"] / 2,
                      y=box["y"] + box["height"] / 2, button="left" if actions else "none", clickCount=1)

    def click(self, box):
        self.mouse(box, "mousePressed", "mouseReleased")

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class FlameGraph(perfdata.TestCase):
    def show(self, recording, *options):
        self.ksym(*self.arguments(recording, "--flamegraph", self.tmp / "graph.svg", *options))
        browser = Browser(self.tmp / "profile")
        self.addCleanup(browser.close)
        self.addCleanup(lambda: self.assertNotIn("Runtime.exceptionThrown", browser.events))
        browser.open(self.tmp / "graph.svg")
        return browser

    def test_hover_zoom_and_search(self):
        browser = self.show(small(self.lab))

        def shares():
            return [(name, round(box["width"] / 9.8)) for name, box in browser.frames()]
        whole, boxes, picture = shares(), dict(browser.frames()), browser.screenshot()
        self.assertEqual(whole[:2] + whole[-1:], [("all", 100), ("ksys_write", 70), ("vfs_read", 3)])

        browser.mouse(boxes["xlog_cil_commit"])
        self.assertRegex(browser.text("details"), r"xlog_cil_commit \[xfs\]\s20.00%, 4 samples")

        browser.click(boxes["ksys_write"])
        self.assertEqual(shares(), [("all", 100), ("ksys_write", 100), ("vfs_write", 100), ("vfs_write", 71),
                                    ("vfs_write", 71), ("xlog_cil_commit", 29)])
        browser.click(browser.value("document.getElementById('reset').getBoundingClientRect().toJSON()"))
        self.assertEqual(shares(), whole)

        for text, count, share in ("vfs_", 5, "100.00%"), ("^k.*read", 2, "30.00%"), ("[xfs", 1, "20.00%"):
            browser.press("/")
            browser.call("Input.insertText", text=text)
            self.assertEqual((browser.value("document.querySelectorAll('.match').length"), browser.text("matched")),
                             (count, f"Matched: {share}"))
            self.assertNotEqual(browser.screenshot(), picture)
            browser.press("Escape")
            self.assertEqual(browser.value("document.querySelectorAll('.match').length"), 0)

    def test_hostile_names_stay_text(self):
        browser = self.show(hostile(self.lab), "--sort", "comm")
        browser.click(browser.frames()[-1][1])
        self.assertIn("</title><script>", browser.text("details"))
        self.assertEqual(browser.value("document.documentElement.id"), "")
        self.assertEqual(browser.value("document.querySelectorAll('script').length"), 1)
