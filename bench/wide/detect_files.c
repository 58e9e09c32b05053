// Finds the objects in each file with the library's public calls alone, as a program that links it would.
#include <stdio.h>
#include <stdlib.h>

#include "base/files.h"
#include "engine/offramp.h"

enum { MOST_FILE_BYTES = 32 << 20 };

typedef struct {
    OfframpModel *model;
    OfframpSession *session;
    OfframpDecoder *decoder;
    OfframpInput input;
} Detector;

static OfframpStatus detect(const Detector *detector, Region *region, const char *path) {
    char *bytes;
    size_t size;
    TRY(read_file(region, path, MOST_FILE_BYTES, &bytes, &size));
    OfframpImage image;
    TRY(offramp_decode(detector->decoder, bytes, size, detector->input.size, &image));
    TRY(offramp_session_begin(detector->session, &image, &detector->input));
    const OfframpRun run = {.exit = offramp_model_info(detector->model)->exit_count - 1, .min_score = 0.25F};
    OfframpDetections found;
    return offramp_session_run(detector->session, &run, &found);
}

static OfframpStatus detect_all(Detector *detector, const char *model, char **paths) {
    TRY(offramp_model_open(model, NULL, &detector->model));
    TRY(offramp_session_create(detector->model, &detector->session));
    TRY(offramp_decoder_create(&detector->decoder));
    for (; *paths; paths++) {
        Region region = {0};
        const OfframpStatus status = detect(detector, &region, *paths);
        region_free(&region);
        TRY(in_file(*paths, status));
    }
    return OFFRAMP_OK;
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fputs("Usage: detect_files MODEL SIZE IMAGE...\n", stderr);
        return 2;
    }
    Detector detector = {.input = {.precision = OFFRAMP_INT8, .size = (int)strtol(argv[2], NULL, 10)}};
    const OfframpStatus status = detect_all(&detector, argv[1], argv + 3);
    if (status != OFFRAMP_OK)
        fprintf(stderr, "detect_files: %s\n", offramp_error());
    offramp_decoder_free(detector.decoder);
    offramp_session_free(detector.session);
    offramp_model_close(detector.model);
    return status != OFFRAMP_OK;
}
