import pytest

from offramp_train.schedule import FINAL_RATE, WARMUP_STEPS, Schedule, rate_factor


def test_a_resumed_run_spreads_the_rest_over_its_own_time() -> None:
    schedule = Schedule(done_before=0.6, seconds=100)
    assert [schedule.progress(elapsed) for elapsed in (0, 50, 100, 900)] == pytest.approx([0.6, 0.8, 1, 1])


def test_the_rate_warms_up_by_steps_and_decays_by_progress() -> None:
    assert rate_factor(0, 0) < 0.05
    assert rate_factor(WARMUP_STEPS, 0.1) == 1
    assert rate_factor(WARMUP_STEPS, 0.5) > rate_factor(WARMUP_STEPS, 0.9) > FINAL_RATE
    assert rate_factor(WARMUP_STEPS, 1) == FINAL_RATE
