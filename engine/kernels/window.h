#ifndef OFFRAMP_ENGINE_KERNELS_WINDOW_H
#define OFFRAMP_ENGINE_KERNELS_WINDOW_H

// The cells that a convolution or a pool reads for one output. Index 0 is vertical and 1 horizontal.
typedef struct {
    int size[2], stride[2], dilation[2];
    int pad_before[2], pad_after[2];
} Window;

static inline int window_span(const Window *window, int axis) {
    return (window->size[axis] - 1) * window->dilation[axis] + 1;
}

#endif
