"""The manual's commands that are not run, and why. A block that has one is only checked for its flags."""

import re

REASONS = {
    r"scripts/(run|build|test|package|check-deploy|get-model|fuzz)": "it builds this checkout",
    r"sudo|cc": "it needs an install, which tests/deploy and tests/engine/test_install.py make",
    r"cmake|ctest|build/venv/bin/pytest": "it builds or tests this checkout",
    r"pip install": "it needs a package index",
    r"docker|helm install|kubectl": "it needs a container engine or a cluster; see scripts/check-deploy",
    r"offramp-train": "it trains for minutes or hours; training/tests run each command in small",
    r"(\S*python )?bench/\S+": "a benchmark takes minutes, and needs a quiet machine",
    r"yolo export": "Ultralytics is not installed",
}


def is_run(block):
    pattern = rf"(\w+=\S+ )*({'|'.join(REASONS)})(\s|$)"
    return not any(re.match(pattern, command) for command in block.commands())
