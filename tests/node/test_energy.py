"""The meter, against made-up sysfs trees."""

import itertools

import pytest
from client import Client, eventually, refusal
from load.sensor import FakeRapl, add_sensor, write_in_place


def energy(node):
    return node.status()["energy"]


def test_rapl_sums_the_packages_across_a_wrap(model, photo, tmp_path):
    zones = tmp_path / "class/powercap"
    names = {"0": "package-0", "1": "package-1", "0:0": "core", "2": "psys"}
    for zone, name in names.items():
        add_sensor(zones / f"intel-rapl:{zone}", name=name, energy_uj=990 * 10**6, max_energy_range_uj=10**9)
    with Client("--model", model, "--sysfs", tmp_path) as node:
        for zone in names:
            write_in_place(zones / f"intel-rapl:{zone}/energy_uj", 15e6 if zone == "0" else 997e6)
        eventually(lambda: energy(node)["joules"] == pytest.approx(25 + 7, abs=0.5))
        assert "whole CPU package" in energy(node)["covers"]
        assert node.detect(photo)["cost"]["energy_source"] == "rapl"


def test_idle_power_is_learned_and_bounds_max_watts(model, tmp_path):
    with FakeRapl(tmp_path), Client("--model", model, "--sysfs", tmp_path) as node:
        node.wait_until_idle()
        eventually(lambda: energy(node)["idle_watts"] == pytest.approx(FakeRapl.IDLE_WATTS, rel=0.2))
        assert "idle" in refusal(node.request("PUT", "/v1/budget", json={"max_watts": 1}), 422)


def test_hwmon_passes_over_a_graphics_card_and_notices_a_silent_sensor(model, tmp_path):
    add_sensor(tmp_path / "class/hwmon/hwmon0", name="amdgpu", power1_input=99 * 10**6)
    add_sensor(tmp_path / "class/hwmon/hwmon1", name="ina226", power1_input=4 * 10**6)
    with Client("--model", model, "--sysfs", tmp_path) as node:
        assert (energy(node)["source"], "ina226" in energy(node)["covers"]) == ("hwmon", True)
        node.wait_until_idle()
        eventually(lambda: energy(node)["idle_watts"] == pytest.approx(4, rel=0.05))
        (tmp_path / "class/hwmon/hwmon1/power1_input").write_text("")
        eventually(lambda: any("does not answer" in note for note in node.status()["notes"]))
        assert energy(node)["idle_watts"] == pytest.approx(4, rel=0.05)


def test_with_no_usable_sensor_energy_follows_cpu_time_and_says_so(model, photo, tmp_path):
    add_sensor(tmp_path / "class/powercap/intel-rapl:0", name="package-0", energy_uj="")
    with Client("--model", model, "--sysfs", tmp_path, "--watts-per-core", 2.5) as node:
        assert energy(node)["source"] == "estimated"
        assert "2.5 W" in energy(node)["covers"]
        assert "energy_uj holds no number" in energy(node)["covers"]
        cpu_before, joules_before = node.cpu_seconds(), energy(node)["joules"]
        while node.cpu_seconds() < cpu_before + 0.1:
            node.detect(photo)
        used = energy(node)["joules"] - joules_before
        assert used == pytest.approx(2.5 * (node.cpu_seconds() - cpu_before), rel=0.2)


def test_a_count_that_is_reset_is_not_taken_for_a_wrap(model, tmp_path):
    zone = tmp_path / "class/powercap/intel-rapl:0"
    add_sensor(zone, name="package-0", energy_uj=10**11, max_energy_range_uj=262143328850)
    with Client("--model", model, "--sysfs", tmp_path) as node:
        counts = itertools.count(0, 10**6)
        eventually(lambda: write_in_place(zone / "energy_uj", next(counts)) or energy(node)["joules"] > 10)
        assert energy(node)["joules"] < 2000


def test_hwmon_passes_over_one_core_and_a_battery_and_does_not_believe_0_watts(model, tmp_path):
    sensors = tmp_path / "class/hwmon"
    add_sensor(sensors / "hwmon0", name="amd_energy", energy1_input=10**6)
    add_sensor(sensors / "hwmon1", name="BAT0", power1_input=30 * 10**6)
    add_sensor(sensors / "hwmon1/device", type="Battery")
    add_sensor(sensors / "hwmon2", name="power_meter", power1_average=0)
    with Client("--model", model, "--sysfs", tmp_path) as node:
        assert "power_meter" in energy(node)["covers"]
        eventually(lambda: any("does not answer" in note for note in node.status()["notes"]))
