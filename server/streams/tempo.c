#include "server/streams/tempo.h"

#include <math.h>

#include "base/numbers.h"

#define TEMPO_MEMORY_MS 3000.0

void tempo_count(Tempo *tempo, double now) {
    if (tempo->last_at > 0) {
        // Each gap weighs the same, so that frames which come in bursts do not bend the mean.
        tempo->gaps = fmin(tempo->gaps + 1, fmax(TEMPO_MEMORY_MS / tempo->mean_gap_ms, 1));
        tempo->mean_gap_ms += (now - tempo->last_at - tempo->mean_gap_ms) / tempo->gaps;
    }
    tempo->last_at = now;
}

double tempo_per_second(const Tempo *tempo, double now) {
    return tempo->mean_gap_ms > 0 ? 1e3 / MAX(tempo->mean_gap_ms, (now - tempo->last_at) / 2) : 0;
}
