"""What the arm64 image compiles and packs, by a cross compiler against Debian's arm64 libraries."""

import os

from programs import ROOT, SAMPLE
from shipping import assert_finds_the_astronaut, run


def test_the_product_builds_installs_and_detects(kept, tmp_path):
    run(ROOT / "scripts/install-packages", "arm")
    root, build = kept / "arm64-root", kept / "arm64"
    libraries = [
        name for name in (ROOT / "scripts/packages/build.txt").read_text().split() if name.endswith("-dev")
    ]
    if not root.exists():
        run(
            "mmdebstrap",
            "--variant=extract",
            "--architectures=arm64",
            "--include",
            ",".join(libraries),
            "bookworm",
            root,
        )
    emulator = ["qemu-aarch64", "-L", str(root)]
    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": "aarch64",
        "C_COMPILER": "aarch64-linux-gnu-gcc",
        "SYSROOT": root,
        # The compiler has C headers of its own, which must not be mixed with the root's.
        "C_FLAGS": f"-isystem {root}/usr/include/aarch64-linux-gnu -isystem {root}/usr/include",
        "FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        "CROSSCOMPILING_EMULATOR": ";".join(emulator),
    }
    places = {
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig:{root}/usr/share/pkgconfig",
    }
    definitions = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", *definitions, env=os.environ | places)
    run("cmake", "--build", build, "--target", "product", env=os.environ | places)
    run("cmake", "--install", build, "--prefix", tmp_path)
    assert_finds_the_astronaut(run(*emulator, tmp_path / "bin/offramp", "detect", "--json", SAMPLE).stdout)
    run(*emulator, tmp_path / "bin/offrampctl", "--help")
