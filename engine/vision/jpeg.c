// Reads JPEG through libjpeg-turbo's libjpeg interface which, unlike TurboJPEG 2, tells one warning from
// another.
#include <string.h>

#include "base/numbers.h"
#include "engine/vision/codec.h"
#include "engine/vision/jpeg_errors.h"

// Each scan of a progressive file is a pass over the whole image. Encoders write about ten.
enum { MAX_SCANS = 100 };

// It is made anew for each image: a reused one would decode a frame that has no Huffman tables with those of
// the frame before.
typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_progress_mgr progress;
    JpegErrors errors;
    Bytes exif;
} Reader;

static void limit_scans(j_common_ptr jpeg) {
    if (((j_decompress_ptr)jpeg)->input_scan_number <= MAX_SCANS)
        return;
    fail_set_message("the JPEG image has more than %d scans", MAX_SCANS);
    longjmp(((JpegErrors *)jpeg->err)->exit, 1);
}

// Notes where the first EXIF segment lies, without the copy that jpeg_save_markers would make.
static boolean on_app1(j_decompress_ptr jpeg) {
    Reader *reader = (Reader *)jpeg;
    const uint8_t *segment = jpeg->src->next_input_byte;
    const size_t left = jpeg->src->bytes_in_buffer, length = left < 2 ? 2 : read_integer(segment, 2, true);
    if (length > left)
        ERREXIT(jpeg, JWRN_JPEG_EOF);
    if (!reader->exif.data && length >= 8 && memcmp(segment + 2, "Exif\0", 6) == 0)
        reader->exif = (Bytes){segment + 8, length - 8};
    jpeg->src->skip_input_data(jpeg, (long)length);
    return TRUE;
}

static void read_header(Reader *reader, Bytes file) {
    jpeg_create_decompress(&reader->jpeg);
    jpeg_mem_src(&reader->jpeg, file.data, file.size);
    jpeg_set_marker_processor(&reader->jpeg, JPEG_APP0 + 1, on_app1);
    jpeg_read_header(&reader->jpeg, TRUE);
}

static OfframpStatus failure(const Reader *reader, Bytes file) {
    const int code = reader->errors.manager.msg_code;
    if (code == JWRN_JPEG_EOF)
        return FAIL_CUT_OFF("JPEG", file);
    return code == JERR_OUT_OF_MEMORY ? OFFRAMP_NO_MEMORY : OFFRAMP_INVALID;
}

// A file of several scans keeps every coefficient until the last, whatever the reduction.
static size_t coefficient_bytes(j_decompress_ptr jpeg) {
    size_t blocks = 0;
    for (int i = 0; jpeg_has_multiple_scans(jpeg) && i < jpeg->num_components; i++)
        blocks += (size_t)jpeg->comp_info[i].width_in_blocks * jpeg->comp_info[i].height_in_blocks;
    return blocks * sizeof(JBLOCK);
}

// libjpeg writes whole rows of blocks.
static size_t bytes_of_plane(j_decompress_ptr jpeg, const jpeg_component_info *part) {
    return (size_t)part->width_in_blocks * jpeg->total_iMCU_rows * part->v_samp_factor * DCTSIZE2;
}

// 0 unless the luma is whole, and both colours are halved alike, or not at all.
static size_t plane_bytes(j_decompress_ptr jpeg) {
    const jpeg_component_info *parts = jpeg->comp_info;
    const int across = jpeg->max_h_samp_factor, down = jpeg->max_v_samp_factor;
    if (jpeg->jpeg_color_space != JCS_YCbCr || parts[0].h_samp_factor != across ||
        parts[0].v_samp_factor != down || parts[1].h_samp_factor != parts[2].h_samp_factor ||
        parts[1].v_samp_factor != parts[2].v_samp_factor)
        return 0;
    const int factors[] = {across, down, parts[1].h_samp_factor, parts[1].v_samp_factor};
    for (int i = 0; i < COUNT_OF(factors); i++)
        if (factors[i] == 3)
            return 0;
    return bytes_of_plane(jpeg, &parts[0]) + 2 * bytes_of_plane(jpeg, &parts[1]);
}

static OfframpStatus probe_with(Reader *reader, Bytes file, StoredImage *stored) {
    if (setjmp(reader->errors.exit))
        return failure(reader, file);
    read_header(reader, file);
    // Coded data cannot hold the end marker, and other bytes may follow it.
    const struct jpeg_source_mgr *rest = reader->jpeg.src;
    if (memcmp(file.data + file.size - 2, "\xFF\xD9", 2) != 0 &&
        !memmem(rest->next_input_byte, rest->bytes_in_buffer, "\xFF\xD9", 2))
        return FAIL_CUT_OFF("JPEG", file);
    *stored = (StoredImage){reader->jpeg.image_width,         reader->jpeg.image_height,  reader->exif,
                            coefficient_bytes(&reader->jpeg), plane_bytes(&reader->jpeg), .can_reduce = true};
    return OFFRAMP_OK;
}

static OfframpStatus probe(Bytes file, StoredImage *stored) {
    Reader reader = {0};
    reader.jpeg.err = jpeg_errors_catch(&reader.errors);
    const OfframpStatus status = probe_with(&reader, file, stored);
    jpeg_destroy_decompress(&reader.jpeg);
    return status;
}

// The inks are stored inverted, as Photoshop does and every reader expects.
static void cmyk_to_rgb(uint8_t *pixels, size_t bytes) {
    for (size_t i = 0; i < bytes; i += 4)
        for (int channel = 0; channel < 3; channel++)
            pixels[i + channel] = (pixels[i + channel] * pixels[i + 3] + 127) / 255;
}

// True once each block's mean is known to its last bit but one.
static bool has_block_means(j_decompress_ptr jpeg) {
    for (int i = 0; i < jpeg->num_components; i++)
        if (jpeg->coef_bits[i][0] < 0 || jpeg->coef_bits[i][0] > 1)
            return false;
    return true;
}

// At an eighth of the size a pixel is a block's mean, and a progressive file sends those first.
static void start_from_block_means(j_decompress_ptr jpeg) {
    jpeg->buffered_image = TRUE;
    jpeg->do_block_smoothing = FALSE;
    jpeg_start_decompress(jpeg);
    for (int event = 0;
         event != JPEG_REACHED_EOI && !(event == JPEG_SCAN_COMPLETED && has_block_means(jpeg));) {
        event = jpeg_consume_input(jpeg);
        limit_scans((j_common_ptr)jpeg);
    }
    jpeg_start_output(jpeg, jpeg->input_scan_number);
}

static OfframpStatus decode_with(Reader *reader, Bytes file, int reduction, uint8_t *pixels, size_t bytes) {
    struct jpeg_decompress_struct *jpeg = &reader->jpeg;
    if (setjmp(reader->errors.exit))
        return failure(reader, file);
    read_header(reader, file);
    const bool inks = jpeg->out_color_space == JCS_CMYK;
    jpeg->out_color_space = inks ? JCS_CMYK : JCS_EXT_RGBX;
    jpeg->scale_denom = reduction;
    jpeg->progress = &reader->progress;
    if (jpeg->progressive_mode && reduction == DCTSIZE)
        start_from_block_means(jpeg);
    else
        jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = pixels + (size_t)jpeg->output_scanline * jpeg->output_width * 4;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (inks)
        cmyk_to_rgb(pixels, bytes);
    return OFFRAMP_OK;
}

static OfframpStatus decode(Bytes file, int reduction, uint8_t *pixels, size_t pixel_bytes) {
    Reader reader = {.progress.progress_monitor = limit_scans};
    reader.jpeg.err = jpeg_errors_catch(&reader.errors);
    const OfframpStatus status = decode_with(&reader, file, reduction, pixels, pixel_bytes);
    jpeg_destroy_decompress(&reader.jpeg);
    return status;
}

static void read_planes(j_decompress_ptr jpeg, uint8_t *samples, YuvPlane planes[3]) {
    uint8_t *starts[3];
    for (int i = 0; i < 3; i++) {
        const jpeg_component_info *part = &jpeg->comp_info[i];
        starts[i] = samples;
        planes[i] = (YuvPlane){samples, (ptrdiff_t)part->width_in_blocks * DCTSIZE,
                               __builtin_ctz(jpeg->max_h_samp_factor / part->h_samp_factor),
                               __builtin_ctz(jpeg->max_v_samp_factor / part->v_samp_factor)};
        samples += bytes_of_plane(jpeg, part);
    }
    const int band = jpeg->max_v_samp_factor * DCTSIZE;
    JSAMPROW rows[3][MAX_SAMP_FACTOR * DCTSIZE];
    while (jpeg->output_scanline < jpeg->output_height) {
        for (int i = 0; i < 3; i++)
            for (int y = 0; y < band >> planes[i].shift_y; y++)
                rows[i][y] =
                    starts[i] + ((jpeg->output_scanline >> planes[i].shift_y) + y) * planes[i].stride;
        jpeg_read_raw_data(jpeg, (JSAMPARRAY[]){rows[0], rows[1], rows[2]}, band);
    }
}

static OfframpStatus decode_planes_with(Reader *reader, Bytes file, uint8_t *samples, YuvPlane planes[3]) {
    if (setjmp(reader->errors.exit))
        return failure(reader, file);
    read_header(reader, file);
    reader->jpeg.raw_data_out = TRUE;
    reader->jpeg.progress = &reader->progress;
    jpeg_start_decompress(&reader->jpeg);
    read_planes(&reader->jpeg, samples, planes);
    return OFFRAMP_OK;
}

static OfframpStatus decode_planes(Bytes file, uint8_t *samples, YuvPlane planes[3]) {
    Reader reader = {.progress.progress_monitor = limit_scans};
    reader.jpeg.err = jpeg_errors_catch(&reader.errors);
    const OfframpStatus status = decode_planes_with(&reader, file, samples, planes);
    jpeg_destroy_decompress(&reader.jpeg);
    return status;
}

const Codec jpeg_codec = {"JPEG", probe, decode, decode_planes};
