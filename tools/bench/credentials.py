"""What --credential costs: at start-up, for a first request, and for a large download.

The server is this program's own, on the loopback, with a certificate that is made for the purpose.
"""

import os
import socket
import ssl
import statistics
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import List

from harness import TRUE, row, sbxrun_path, time_in_turn
from network import ROUNDS, answer, rate


def serve(listener: socket.socket, tls: ssl.SSLContext) -> None:
    block = b"x" * (1 << 20)
    while True:
        answer(tls.wrap_socket(listener.accept()[0], server_side=True), block)


def start_server(directory: str) -> int:
    certificate, key = f"{directory}/certificate.pem", f"{directory}/key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=bench", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
                   check=True, stderr=subprocess.DEVNULL)
    # With the system's roots, since parsing those is most of what a short curl does.
    bundle = Path(directory, "bundle.pem")
    bundle.write_bytes(Path("/etc/ssl/certs/ca-certificates.crt").read_bytes()
                       + Path(certificate).read_bytes())
    os.environ["CURL_CA_BUNDLE"] = str(bundle)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(listener, tls), daemon=True).start()
    return int(listener.getsockname()[1])


def measure_rate(opened: List[str], port: int) -> None:
    curl = ["curl", "-sS", "-o", os.devnull, "-w", "%{size_download} %{speed_download}",
            "--noproxy", "*", f"https://127.0.0.1:{port}/"]
    rounds = [(rate(curl), rate([*opened, "--stream", *curl])) for _ in range(ROUNDS)]
    direct, speed = [statistics.median(map(float, way)) for way in zip(*rounds)]
    row("1 GiB download through opened TLS",
        f"{speed:.2f} GiB/s, {speed / direct:.2f} of the direct rate", "at least 0.5")


def main() -> None:
    os.environ["TOKEN"] = "ghp_Decoy0Decoy1Decoy2Decoy3Decoy4Decoy5"
    with tempfile.TemporaryDirectory(dir=".") as directory:
        port = start_server(os.path.abspath(directory))
        allowed = [sbxrun_path(), "--allow-host", f"127.0.0.1:{port}"]
        opened = [*allowed, "--credential", f"TOKEN@127.0.0.1:{port}"]
        plain, flagged = time_in_turn(300, [*allowed, TRUE], [*opened, TRUE])
        row("Start-up with --credential",
            f"{flagged.ms:.1f} ms, {flagged.ms / plain.ms:.2f} of that with --allow-host alone",
            "at most 1.5")
        small = ["curl", "-sS", f"https://127.0.0.1:{port}/small"]
        plain, flagged = time_in_turn(30, [*allowed, *small], [*opened, *small])
        row("One small request by curl with --credential",
            f"{flagged.ms:.1f} ms, {flagged.ms - plain.ms:.1f} ms more than without")
        measure_rate(opened, port)


if __name__ == "__main__":
    main()
