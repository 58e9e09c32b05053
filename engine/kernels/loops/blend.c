// Cell-by-cell arithmetic on maps, which also converts between float and the build's element.
#include "engine/kernels/loops/activation.h"
#include "engine/kernels/loops/loops.h"

// The flags are constant in the copy that only converts from float.
INLINE void blend_cells(const BlendJob *job, int y, int left, int right, bool computes, bool reads_float,
                        bool writes_float) {
    for (int c = 0; c < job->out.channels; c += LANES) {
        const Scale a_scale = scale_for_loading(&job->a, c), out_scale = scale_for_storing(&job->out, c);
        const Scale b_scale = computes && job->b.data ? scale_for_loading(&job->b, c) : (Scale){0};
        for (int x = left; x < right; x++) {
            Floats value = numbers_load(map_cell(&job->a, y, x), c, a_scale, reads_float);
            if (computes && job->scale)
                value = floats_fma(value, floats_load(job->scale + c), floats_load(job->shift + c));
            if (computes && job->b.data) {
                const Floats other = numbers_load(map_cell(&job->b, y, x), c, b_scale, false);
                value = job->multiplies ? value * other : value + other;
            }
            if (computes && job->activation.kind != ACTIVATION_NONE)
                value = activate(job->activation, value, false);
            numbers_store(map_cell(&job->out, y, x), c, job->out.channels - c, value, out_scale,
                          writes_float);
        }
    }
}

void VARIANT(blend)(const void *blend_job, int begin, int end, void *scratch) {
    (void)scratch;
    // A long row would leave the nearest cache between one vector of channels and the next.
    enum { RUN = 8 };
    const BlendJob job = *(const BlendJob *)blend_job;
    const bool reads_float = job.a.element != ELEMENT, writes_float = job.out.element != ELEMENT;
    const bool computes = job.scale || job.b.data || job.activation.kind != ACTIVATION_NONE;
    for (int y = begin; y < end; y++) {
        for (int left = 0; left < job.out.width; left += RUN) {
            const int right = MIN(left + RUN, job.out.width);
            if (!computes && reads_float && !writes_float)
                blend_cells(&job, y, left, right, false, true, false);
            else
                blend_cells(&job, y, left, right, computes, reads_float, writes_float);
        }
    }
}

void VARIANT(pixels)(const void *pixel_job, int begin, int end, void *scratch) {
    (void)scratch;
    const PixelJob *job = pixel_job;
    Floats scale, shift;
    Ints order;
    for (int i = 0; i < LANES; i++) {
        scale[i] = job->scale[i % 4];
        shift[i] = job->shift[i % 4];
        order[i] = i % 4 == 0 ? 1 : i % 4 == 2 ? -1 : 0;
    }
    const int count = 4 * job->out.width;
    const bool swaps = job->swaps_red_and_blue;
    for (int y = begin; y < end; y++) {
        const char *from = map_cell(&job->in, y, 0);
        char *to = map_cell(&job->out, y, 0);
        for (int i = 0; i < count; i += LANES) {
            Floats value = floats_from_ints(ints_load_u8(from + i));
            if (swaps)
                value = floats_select(
                    order > 0, floats_from_ints(ints_load_u8(from + i + 2)),
                    floats_select(order < 0, floats_from_ints(ints_load_u8(from + i - 2)), value));
            if (!HOLDS_LEVELS)
                value = dot_f32(shift, value, scale);
            ints_store_first(to + (ptrdiff_t)i * ELEMENT_BYTES, encode(value), count - i, ELEMENT_BYTES);
        }
    }
}

INLINE bool any_lane(Ints mask) {
    uint64_t halves[LANES / 2], any = 0;
    memcpy(halves, &mask, sizeof mask);
    UNROLL for (int i = 0; i < LANES / 2; i++) any |= halves[i];
    return any;
}

int VARIANT(mark_cells)(const Map *map, float threshold, uint8_t *cells) {
    // Few cells pass, so one test clears a run of them.
    enum { RUN = 8 };
    Ints lane;
    for (int i = 0; i < LANES; i++)
        lane[i] = i;
    const int last = (map->channels - 1) / LANES * LANES;
    const Floats lowest = floats_repeat(-INFINITY);
    int marked = 0;
    memset(cells, 0, (size_t)map->height * (size_t)map->width);
    for (int y = 0; y < map->height; y++) {
        for (int left = 0; left < map->width; left += RUN) {
            const int count = MIN(RUN, map->width - left);
            Floats peaks[RUN], highest = lowest;
            for (int i = 0; i < count; i++) {
                const float *scores = (const float *)map_cell(map, y, left + i);
                Floats peak = floats_select(lane < map->channels - last, floats_load(scores + last), lowest);
                for (int c = 0; c < last; c += LANES)
                    peak = floats_max(floats_load(scores + c), peak);
                peaks[i] = peak;
                highest = floats_max(peak, highest);
            }
            for (int i = any_lane(highest >= threshold) ? 0 : count; i < count; i++)
                marked += cells[y * map->width + left + i] = any_lane(peaks[i] >= threshold);
        }
    }
    return marked;
}
