// libjpeg reports a failure by a call that must not return.
#ifndef OFFRAMP_ENGINE_VISION_JPEG_ERRORS_H
#define OFFRAMP_ENGINE_VISION_JPEG_ERRORS_H

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h> // It needs stdio.h first.

#include <jerror.h> // It needs jpeglib.h first.

typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf exit;
} JpegErrors;

// A failure then sets the message and jumps to `exit`.
struct jpeg_error_mgr *jpeg_errors_catch(JpegErrors *errors);

#endif
