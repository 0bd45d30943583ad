"""A real control plane on loopback and a real terminal, for the benchmarks.

Needs etcd, kube-apiserver and openssl on PATH, and `pip install pyte`.
"""
import fcntl, http.client, json, os, pty, queue, re, shutil, signal, socket, ssl, struct
import subprocess, sys, tempfile, termios, threading, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyte

sys.setswitchinterval(0.0005)

# The API server closes an idle connection, so none is used again after this long.
IDLE_SECONDS = 60


def free_port() -> int:
    with socket.socket() as s:
        s.bind(("127.0.0.1", 0))
        return s.getsockname()[1]


def until(check, seconds: float):
    """The first true value of check(), or None when the time is up."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if value := check():
            return value
        time.sleep(0.1)
    return None


class Cluster:
    """etcd and kube-apiserver. The user `admin` may do everything."""

    def __enter__(self):
        self.dir = Path(tempfile.mkdtemp(prefix="lab-"))
        self.port, self.etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        self.local = threading.local()
        subprocess.run(["openssl", "genrsa", "-out", self.dir / "sa.key", "2048"], check=True, capture_output=True)
        (self.dir / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")
        self.etcd = self._spawn("etcd", "--data-dir=etcd", f"--listen-client-urls={self.etcd_url}",
                                f"--advertise-client-urls={self.etcd_url}", f"--listen-peer-urls=http://127.0.0.1:{free_port()}")
        self.start_api()
        self.kubeconfig = self.write_kubeconfig("admin")
        return self

    def __exit__(self, *_):
        for process in (self.api, self.etcd):
            process.kill()
            process.wait()
        shutil.rmtree(self.dir, ignore_errors=True)

    def _spawn(self, *args):
        return subprocess.Popen(args, cwd=self.dir, stdout=subprocess.DEVNULL, stderr=open(self.dir / f"{args[0]}.log", "a"))

    def start_api(self):
        self.api = self._spawn(
            "kube-apiserver", f"--etcd-servers={self.etcd_url}", "--cert-dir=certs", f"--secure-port={self.port}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
            "--service-account-issuer=https://kubernetes.default.svc", "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16", "--disable-admission-plugins=ServiceAccount")
        if not until(lambda: self.call("GET", "/readyz")[0] == 200 == self.call("GET", "/api/v1/namespaces/default")[0], 40):
            raise RuntimeError("kube-apiserver did not become ready")

    def write_kubeconfig(self, user: str) -> str:
        path = self.dir / f"{user}.kubeconfig"
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": f"https://127.0.0.1:{self.port}",
                                                     "certificate-authority": str(self.dir / "certs/apiserver.crt")}}],
            "users": [{"name": user, "user": {"token": f"{user}-token"}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}]}))
        return str(path)

    def call(self, method: str, path: str, body=None):
        """(status, parsed body); status 0 where the server cannot be reached."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            if not getattr(self.local, "link", None) or time.monotonic() - self.local.used > IDLE_SECONDS:
                self.local.link = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=30, context=ssl._create_unverified_context())
            self.local.used = time.monotonic()
            self.local.link.request(method, path, None if body is None else json.dumps(body),
                                    {"Authorization": "Bearer admin-token", "Content-Type": kind})
            reply = self.local.link.getresponse()
            text = reply.read()
        except (OSError, http.client.HTTPException):
            self.local.link = None
            return 0, None
        return reply.status, json.loads(text) if text.startswith(b"{") else text

    def write(self, method: str, path: str, body):
        """A POST that must create, or a PATCH that must succeed."""
        status, reply = self.call(method, path, body)
        assert status == {"POST": 201, "PATCH": 200}[method], reply

    def add_ingresses(self, count: int):
        """web-00000 onwards, a hundred to a namespace, each with TLS and three paths."""
        for n in range((count + 99) // 100):
            self.call("POST", "/api/v1/namespaces", {"metadata": {"name": f"team-{n:03}"}})

        def add(i):
            name, host = f"web-{i:05}", f"h{i:05}.test"
            paths = [{"path": p, "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}}
                     for p in ("/", "/api", "/static")]
            self.write("POST", ingress_path(i).rsplit("/", 1)[0], {
                "metadata": {"name": name, "labels": {"app.kubernetes.io/name": name, "tier": "web"},
                             "annotations": {"cert-manager.io/cluster-issuer": "main"}},
                "spec": {"ingressClassName": "nginx", "tls": [{"hosts": [host], "secretName": f"{name}-tls"}],
                         "rules": [{"host": host, "http": {"paths": paths}}]}})

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(add, range(count)))


def ingress_path(i: int) -> str:
    return f"/apis/networking.k8s.io/v1/namespaces/team-{i // 100:03}/ingresses/web-{i:05}"


class Screen(pyte.Screen):
    """pyte's screen, deaf to the private sequences that it cannot parse."""

    def select_graphic_rendition(self, *attrs, private=False):
        if not private:
            super().select_graphic_rendition(*attrs)

    def report_device_status(self, mode=0, private=False):
        if not private:
            super().report_device_status(mode)


class Terminal:
    """A program in a terminal, with a home folder of its own."""

    def __init__(self, *args, env: dict | None = None, size=(160, 48)):
        self.home = tempfile.mkdtemp(prefix="home-")
        self.fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.screen, self.chunks, self.raw = Screen(*size), queue.Queue(), bytearray()
        self.screen.write_process_input = self.send
        self.stream = pyte.ByteStream(self.screen)
        self.started = self.drawn = time.monotonic()
        self.process = subprocess.Popen(
            args, stdin=child, stdout=child, stderr=child, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            env={"PATH": os.environ["PATH"], "HOME": self.home, "USER": "lab", "TERM": "xterm-256color", "LANG": "C.UTF-8", **(env or {})})
        os.close(child)
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    def _read(self):
        try:
            while data := os.read(self.fd, 1 << 16):
                self.chunks.put((time.monotonic(), data))
        except OSError:
            pass

    def send(self, keys: str) -> float:
        now = time.monotonic()
        os.write(self.fd, keys.encode())
        return now

    def text(self) -> str:
        return "\n".join("".join(self.screen.buffer[y][x].data for x in range(self.screen.columns)) for y in range(self.screen.lines))

    def wait(self, pattern: str, seconds: float = 10) -> float | None:
        """When the bytes arrived that put the pattern on the screen, or None."""
        end = time.monotonic() + seconds
        while not re.search(pattern, self.text()):
            try:
                self.drawn, data = self.chunks.get(timeout=max(0.001, end - time.monotonic()))
            except queue.Empty:
                return None
            self.raw += data
            self.stream.feed(data)
            if time.monotonic() > end:
                return None
        return self.drawn

    def settle(self, seconds: float):
        self.wait(r"(?!)", seconds)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024
