import os
import re
import subprocess
from datetime import UTC, datetime

from client import BEST, CHEAP, eventually
from fleet.ctl import CTL, environment, write_fleet
from offramp_cli import ROOT


def begin(script, *arguments, **variables):
    variables["PATH"] = f"{CTL.parent}:{os.environ['PATH']}"
    command = [ROOT / "clients/scripts" / script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment(variables))


def finish(process, expect=0):
    output, _ = process.communicate(timeout=60)
    assert process.returncode == expect
    return output


def test_a_drone_boosts_on_a_sighting_and_spends_its_battery(start, photo):
    drone = start()
    drone.set_budget(target_accuracy=0.7)
    mission = begin("drone-mission", drone.url, 500, 3, "airplane")
    eventually(lambda: "battery" in drone.call("GET", "/v1/budget"))
    assert [drone.choice(photo), drone.choice(photo)] == [(CHEAP, "target_accuracy"), (BEST, "boost")]
    output = finish(mission)
    assert len(re.findall(r"airplane \d", output)) == 2
    assert 400 < float(re.search(r"(\S+) J left", output)[1]) < 500
    assert drone.call("GET", "/v1/budget") == {"target_accuracy": 0.7}


def test_a_city_favours_the_junctions_that_are_named(relays, tmp_path):
    junctions = tmp_path / "junctions.txt"
    junctions.write_text("\ufeff" + "".join(f" {relay.name}é  {relay.url} 20\r\n\r\n" for relay in relays))
    for first in relays[:2]:
        finish(begin("city-junctions", junctions, 1.7, first.name + "é"))
        assert all(first.watts() > 3 * other.watts() for other in relays if other is not first)
    assert finish(begin("city-junctions", junctions, 1.7, "nowhere"), expect=5) == ""


def test_solar_nodes_follow_the_sun(relays, path):
    solar, mains, _ = relays
    write_fleet(path, nodes=[solar.entry(labels={"power": "solar"}), mains.entry()])
    for hour, expected in [
        (1, {"max_watts": 1, "boost": {"labels": ["person"], "seconds": 10}}),
        (12, {"max_watts": 8}),
    ]:
        zone = f"HERE{datetime.now(UTC).hour - hour:+}"
        finish(begin("day-and-night", path, 8, 1, TZ=zone))
        assert (solar.budget(), mains.budget()) == (expected, {})
