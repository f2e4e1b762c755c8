"""Files by build-id, from Debian's debuginfod server and from a cache that perf itself filled."""
import subprocess
import sys
import time

import harness

PORT = 8002
URL = f"http://127.0.0.1:{PORT}"


class Elsewhere(harness.TestCase):
    def setUp(self):
        self.capture = harness.capture("x86_64-6.12")
        self.module = next(self.capture.debug_root.rglob("xfs.ko"))
        self.queries = [hex(self.capture.address(*name) + 0x20) for name in (["vfs_write"], ["xlog_cil_commit", "xfs"])]

    def lines(self, *options, **more):
        return self.ksym("lookup", "-l", "--root", self.capture.root, *options, *self.queries, **more).stdout

    def start_server(self, folder):
        """It listens on every address, so it gets a network with only loopback. Returns the words that join that."""
        server = subprocess.Popen(["unshare", "--map-root-user", "--net", "sh", "-ec",
                                   'ip link set lo up; echo apart; exec "$@" >/dev/null 2>&1', "sh",
                                   "debuginfod", "-F", "-L", "-p", str(PORT), "-d", ":memory:", folder],
                                  env=self.environment(), stdout=subprocess.PIPE)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        with server.stdout:
            self.assertEqual(server.stdout.readline(), b"apart\n")
        join = "nsenter", "--target", str(server.pid), "--user", "--net", "--preserve-credentials"
        fetch = f"import urllib.request as web; print(web.urlopen('{URL}/metrics').read().decode())"
        for _ in range(300):
            time.sleep(0.2)
            self.assertIsNone(server.poll())
            metrics = subprocess.run([*join, sys.executable, "-c", fetch], env=self.environment(no_proxy="*"),
                                     capture_output=True)
            if b'thread_work_total{role="scan"} 2' in metrics.stdout:
                return join
        self.fail("debuginfod did not scan its files")

    def test_debuginfod(self):
        served = self.root()
        for file in self.capture.vmlinux, self.module:
            (served / file.name).symlink_to(file)
        client = dict(under=self.start_server(served), env={"DEBUGINFOD_URLS": URL, "no_proxy": "*"})
        self.assertNotIn("read_write.c", self.lines(**client, status=None))
        self.assertEqual(self.lines("--debuginfod", **client), self.lines("--root", self.capture.debug_root))

    def test_perfs_cache(self):
        for file in self.capture.vmlinux, self.module:
            harness.shell("perf", "buildid-cache", "--add", file, env=self.environment())
        wanted = self.lines("--root", self.capture.debug_root)
        self.assertIn("xfs_log_cil.c", wanted)
        self.assertEqual(self.lines(), wanted)
        code = [self.ksym("annotate", "--root", self.capture.root, *more, "vfs_write").stdout.splitlines()[-50:]
                for more in ([], ["--root", self.capture.debug_root])]
        self.assertEqual(*code)
