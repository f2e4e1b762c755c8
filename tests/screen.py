"""A program in a terminal of its own, through a private tmux server."""
import re
import shlex
import time

PATIENCE = 60


class Screen:
    """`run` takes a line of shell and returns its output, here or in a guest. `socket` is a path there."""

    def __init__(self, run, socket, command, width=110, height=30):
        self.run, self.socket = run, socket
        self.tmux("new-session", "-d", "-x", width, "-y", height, command)

    def tmux(self, *words):
        return self.run(shlex.join(map(str, ["tmux", "-f", "/dev/null", "-S", self.socket, *words])))

    def close(self):
        self.tmux("kill-server")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self):
        return self.tmux("capture-pane", "-p")

    def state(self, name):
        """One of tmux's variables, such as alternate_on."""
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def selected(self):
        """The line that is in reverse video."""
        lines = [line for line in self.tmux("capture-pane", "-pe").splitlines() if re.search(r"\x1b\[(\d+;)*7m", line)]
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(lines)).rstrip()

    def until(self, condition):
        """Waits for a true result, and returns it."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise AssertionError(f"the screen still shows:\n{self.text()}")
            time.sleep(0.05)
        return result

    def shows(self, pattern):
        """Waits for a regular expression, and returns its match."""
        return self.until(lambda: re.search(pattern, self.text(), re.M))
