"""The .deb in a new Debian root that systemd boots, with only loopback. The tests run in order."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from programs import ROOT, SAMPLE
from shipping import assert_finds_the_astronaut, eventually, run

NODE = "http://127.0.0.1:8640"
SERVERS = ["haproxy", "mosquitto", "prometheus"]
# Without a systemd on the host, nothing can register the container or give it a unit.
NSPAWN = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--console=pipe"]


@pytest.fixture(scope="module")
def inside(kept, debian, tmp_path_factory):
    run(ROOT / "scripts/package")
    package = max(ROOT.glob("build/offramp_*.deb"), key=lambda path: path.stat().st_mtime)
    root = kept / "service"
    if not root.exists():
        run("cp", "-a", debian, root)
    needs = run("dpkg-deb", "--field", package, "Depends").stdout.strip()
    run(*NSPAWN, "-D", root, "apt-get", "satisfy", "--yes", "--no-install-recommends", needs, "systemd, curl")
    run(
        *NSPAWN,
        "-D",
        root,
        "apt-get",
        "install",
        "--yes",
        "--no-install-recommends",
        "--download-only",
        *SERVERS,
    )

    given = tmp_path_factory.mktemp("given")
    (given / "offramp.deb").write_bytes(package.read_bytes())
    run("ffmpeg", "-loop", 1, "-i", SAMPLE, "-t", 60, "-r", 2, "-pix_fmt", "yuv420p", given / "clip.mp4")
    shutil.copy(ROOT / "scripts/install-packages", given)
    (given / "packages").mkdir()
    (given / "packages/servers.txt").write_text("\n".join(SERVERS) + "\n")
    given.chmod(0o755)
    options = ["--boot", "--private-network", "--volatile=overlay", f"--bind-ro={given}:/srv"]
    with subprocess.Popen([*NSPAWN, "-D", root, *options], stdin=subprocess.DEVNULL) as container:
        children = Path(f"/proc/{container.pid}/task/{container.pid}/children")

        def is_init(pid):
            return run("cat", f"/proc/{pid}/comm", status=None).stdout == "systemd\n"

        def shell(command, **options):
            return run(
                "nsenter",
                "--all",
                "--target",
                init,
                "env",
                "-i",
                "PATH=/usr/sbin:/usr/bin",
                "sh",
                "-ec",
                command,
                **options,
            ).stdout

        try:
            (init,) = eventually(lambda: list(filter(is_init, children.read_text().split())))
            eventually(lambda: shell("systemctl is-active multi-user.target", status=None) == "active\n")
            yield shell
        finally:
            container.send_signal(signal.SIGTERM)


def wait_until_ready(inside):
    inside(f"curl -fsS --retry 60 --retry-delay 1 --retry-all-errors {NODE}/readyz")


def test_it_starts_when_installed_and_detects(inside):
    inside("dpkg --install /srv/offramp.deb")
    wait_until_ready(inside)
    assert inside("ls /sys/class/net") == "lo\n"
    assert inside("systemctl is-enabled offramp") == "enabled\n"
    assert_finds_the_astronaut(
        inside(f"curl -fsS --data-binary @/usr/share/offramp/sample.jpg {NODE}/v1/detect")
    )
    assert "tiny" not in inside("journalctl --unit offramp")


def test_it_is_confined(inside):
    process = "/proc/" + inside("systemctl show --value --property MainPID offramp").strip()
    status = dict(line.split(":\t") for line in inside(f"cat {process}/status").splitlines())
    assert status["Uid"].split()[0] == inside("id -u offramp").strip() != "0"
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    soft, hard = inside(f"grep 'open files' {process}/limits").split()[3:5]
    assert soft == hard
    assert inside(f"findmnt --tab-file {process}/mountinfo --noheadings --output VFS-OPTIONS /").startswith(
        "ro"
    )
    assert inside("stat --format %a:%U:%G /etc/offramp /var/lib/offramp").split() == [
        "750:root:offramp",
        "700:offramp:offramp",
    ]


def test_videos_and_uploads_work_in_the_sandbox(inside):
    inside(f"""curl -fsS -X PUT -d '{{"url": "file:///srv/clip.mp4"}}' {NODE}/v1/streams/clip""")
    eventually(lambda: "person" in inside(f"curl -fsS {NODE}/v1/results?source=clip"))
    inside(f"curl -fsS -X DELETE {NODE}/v1/streams/clip")
    inside(f"curl -fsS -T /usr/share/offramp/models/default.onnx {NODE}/v1/models/second")


def test_settings_outlast_a_crash_and_an_upgrade(inside):
    inside(f"""curl -fsS -X PUT -d '{{"max_watts": 7}}' {NODE}/v1/budget""")
    inside("systemctl kill --signal KILL offramp")
    eventually(lambda: inside("systemctl show --value --property NRestarts offramp") == "1\n")
    inside("echo 'name: edited' >>/etc/offramp/offramp.yaml; dpkg --install /srv/offramp.deb")
    wait_until_ready(inside)
    assert json.loads(inside(f"curl -fsS {NODE}/v1/budget")) == {"max_watts": 7}
    assert json.loads(inside(f"curl -fsS {NODE}/v1/status"))["node"] == "edited"


def test_an_upgrade_leaves_a_disabled_node_off(inside):
    inside("systemctl disable --now offramp; dpkg --install /srv/offramp.deb")
    assert inside("systemctl is-active offramp", status=3) == "inactive\n"
    inside("systemctl enable --now offramp")


def test_only_a_purge_deletes_its_state(inside):
    wait_until_ready(inside)
    inside("dpkg --remove offramp; test -s /var/lib/offramp/settings.db")
    inside(f"curl {NODE}/healthz", status=7)
    inside("dpkg --purge offramp")
    assert inside("find /etc /usr /var/lib -path '*offramp*'") == ""


def test_servers_that_the_tests_install_stay_off(inside):
    inside("/srv/install-packages servers")
    for server in SERVERS:
        state = inside(f"systemctl show --value -p UnitFileState,ExecMainStartTimestampMonotonic {server}")
        assert set(state.split()) == {"disabled", "0"}, server
