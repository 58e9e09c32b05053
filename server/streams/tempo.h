// How often something has happened in the last few seconds.
#ifndef OFFRAMP_SERVER_STREAMS_TEMPO_H
#define OFFRAMP_SERVER_STREAMS_TEMPO_H

typedef struct {
    double mean_gap_ms, last_at;
    double gaps; // That the mean is over.
} Tempo;

void tempo_count(Tempo *tempo, double now);
double tempo_per_second(const Tempo *tempo, double now);

#endif
