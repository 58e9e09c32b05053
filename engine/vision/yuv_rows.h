// The inner loops of converting YUV. Every version gives the same bytes.
#ifndef OFFRAMP_ENGINE_VISION_YUV_ROWS_H
#define OFFRAMP_ENGINE_VISION_YUV_ROWS_H

#include <stdint.h>

enum { COLOUR_BITS = 13 };

// Red, green and blue from Y, U and V, in fixed point.
typedef struct {
    int16_t gains[3][3];
    int32_t offsets[3];
} ColourMatrix;

typedef struct {
    // Writes pixels `left` until `end` of a row as Y, U, V and 0. A sample of colour covers 2^`shift` of
    // them.
    void (*interleave)(const uint8_t *const rows[3], int shift, int left, int end, uint8_t *to);
    // Turns such pixels into RGB where they are.
    void (*convert)(const ColourMatrix *matrix, uint32_t *pixels, int count);
} YuvRows;

extern const YuvRows yuv_rows_portable;

// The fastest that this CPU and OFFRAMP_ISA allow.
const YuvRows *yuv_rows_best(void);

#endif
