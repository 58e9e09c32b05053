// Kernels that move cells or channels about.
#include "engine/kernels/loops/loops.h"

void VARIANT(nearest)(const void *resample_job, int begin, int end, void *scratch) {
    (void)scratch;
    const ResampleJob job = *(const ResampleJob *)resample_job;
    const int bytes = job.out.channels * ELEMENT_BYTES;
    for (int y = begin; y < end; y++) {
        for (int x = 0; x < job.out.width; x++) {
            const char *from = map_cell(&job.in, job.rows[y].low, job.columns[x].low);
            char *to = map_cell(&job.out, y, x);
            for (int at = 0; at < bytes; at += VECTOR_BYTES)
                ints_store_up_to(to + at, ints_load(from + at), bytes - at);
        }
    }
}

INLINE Floats mix(Floats low, Floats high, float weight) {
    return floats_fma(high - low, floats_repeat(weight), low);
}

// Levels are mixed as they are, since the output keeps the input's scale.
INLINE Floats mix_columns(const Map *in, int y, Sample column, ptrdiff_t at) {
    return mix(decode(widen(map_cell(in, y, column.low) + at)),
               decode(widen(map_cell(in, y, column.high) + at)), column.weight);
}

void VARIANT(bilinear)(const void *resample_job, int begin, int end, void *scratch) {
    (void)scratch;
    const ResampleJob job = *(const ResampleJob *)resample_job;
    for (int y = begin; y < end; y++) {
        const Sample row = job.rows[y];
        for (int x = 0; x < job.out.width; x++) {
            for (int c = 0; c < job.out.channels; c += LANES) {
                const ptrdiff_t at = (ptrdiff_t)c * ELEMENT_BYTES;
                const Floats value = mix(mix_columns(&job.in, row.low, job.columns[x], at),
                                         mix_columns(&job.in, row.high, job.columns[x], at), row.weight);
                ints_store_first(map_cell(&job.out, y, x) + at, encode(value), job.out.channels - c,
                                 ELEMENT_BYTES);
            }
        }
    }
}

INLINE void interleave(const Stored *restrict from, Stored *restrict to, int groups, int per_group) {
    for (int i = 0; i < per_group; i++)
        for (int group = 0; group < groups; group++)
            to[i * groups + group] = from[group * per_group + i];
}

void VARIANT(shuffle)(const void *shuffle_job, int begin, int end, void *scratch) {
    (void)scratch;
    enum { HALF = VECTOR_BYTES / ELEMENT_BYTES / 2 };
    const ShuffleJob job = *(const ShuffleJob *)shuffle_job;
    const int per_group = job.out.channels / job.groups;
    for (int y = begin; y < end; y++) {
        for (int x = 0; x < job.out.width; x++) {
            const Stored *from = (const Stored *)map_cell(&job.in, y, x);
            Stored *to = (Stored *)map_cell(&job.out, y, x);
            if (job.groups != 2) {
                interleave(from, to, job.groups, per_group);
                continue;
            }
            // A fixed count lets the compiler use one permutation for each vector.
            for (int i = 0; i < per_group; i += 2 * HALF) {
                Stored halves[4 * HALF], mixed[4 * HALF];
                memcpy(halves, from + i, VECTOR_BYTES);
                memcpy(halves + 2L * HALF, from + per_group + i, VECTOR_BYTES);
                interleave(halves, mixed, 2, 2 * HALF);
                const int bytes = 2 * (per_group - i) * ELEMENT_BYTES;
                ints_store_up_to(to + 2L * i, ints_load(mixed), bytes);
                if (bytes > VECTOR_BYTES)
                    ints_store_up_to(to + 2L * (i + HALF), ints_load(mixed + 2L * HALF),
                                     bytes - VECTOR_BYTES);
            }
        }
    }
}
