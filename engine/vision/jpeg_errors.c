#include "engine/vision/jpeg_errors.h"

#include "base/fail.h"

static void on_error(j_common_ptr jpeg) {
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    fail_set_message(jpeg->is_decompressor ? "the JPEG image cannot be read: %s" : "%s", cause);
    longjmp(((JpegErrors *)jpeg->err)->exit, 1);
}

// Cameras pad their frames in ways that draw harmless warnings. These mean that pixels are lost.
static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_ARITH_BAD_CODE))
        on_error(jpeg);
}

struct jpeg_error_mgr *jpeg_errors_catch(JpegErrors *errors) {
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = on_error;
    errors->manager.emit_message = on_message;
    return &errors->manager;
}
