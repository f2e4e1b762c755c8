"""Files by build-id, from Debian's debuginfod server and from a cache that perf itself filled."""
import socket
import subprocess
import time
import urllib.request

import harness


class Elsewhere(harness.TestCase):
    def setUp(self):
        self.capture = harness.capture("x86_64-6.12")
        self.module = next(self.capture.debug_root.rglob("xfs.ko"))
        self.queries = [hex(self.capture.address(*name) + 0x20) for name in (["vfs_write"], ["xlog_cil_commit", "xfs"])]

    def lines(self, *options, **more):
        return self.ksym("lookup", "-l", "--root", self.capture.root, *options, *self.queries, **more).stdout

    def start_server(self, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        server = subprocess.Popen(["debuginfod", "-F", "-L", "-p", str(port), "-d", ":memory:", folder],
                                  env=self.environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        url, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(600):
            time.sleep(0.1)
            try:
                if b'thread_work_total{role="scan"} 2' in direct.open(f"{url}/metrics").read():
                    return url
            except OSError:
                self.assertIsNone(server.poll())
        self.fail("debuginfod did not scan its files")

    def test_debuginfod(self):
        served = self.root()
        for file in self.capture.vmlinux, self.module:
            (served / file.name).symlink_to(file)
        env = {"DEBUGINFOD_URLS": self.start_server(served), "no_proxy": "*"}
        self.assertNotIn("read_write.c", self.lines(env=env, status=None))
        self.assertEqual(self.lines("--debuginfod", env=env), self.lines("--root", self.capture.debug_root))

    def test_perfs_cache(self):
        for file in self.capture.vmlinux, self.module:
            harness.shell("perf", "buildid-cache", "--add", file, env=self.environment())
        wanted = self.lines("--root", self.capture.debug_root)
        self.assertIn("xfs_log_cil.c", wanted)
        self.assertEqual(self.lines(), wanted)
        code = [self.ksym("annotate", "--root", self.capture.root, *more, "vfs_write").stdout.splitlines()[-50:]
                for more in ([], ["--root", self.capture.debug_root])]
        self.assertEqual(*code)
