"""A schedule that follows the clock, so that a run ends annealed and on time however fast it goes."""

from dataclasses import dataclass

WARMUP_STEPS = 60
DECAY_FROM = 0.15
FINAL_RATE = 0.02


@dataclass(frozen=True)
class Schedule:
    done_before: float  # The share that earlier runs completed.
    seconds: float  # The time allowed for the rest.

    def progress(self, elapsed: float) -> float:
        if elapsed >= self.seconds:
            return 1.0
        return self.done_before + (1 - self.done_before) * elapsed / self.seconds


def warmup(step: int) -> float:
    return min(1.0, (step + 1) / WARMUP_STEPS)


def rate_factor(step: int, progress: float) -> float:
    return warmup(step) * min(1.0, max(FINAL_RATE, (1 - progress) / (1 - DECAY_FROM)))
