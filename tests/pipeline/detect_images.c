// detect_images MODEL IMAGE...
//
// Uses the library's public interface alone. Each image gets a line: its refusal, or its labels and boxes.
#include <stdio.h>
#include <stdlib.h>

#include "engine/offramp.h"

static OfframpStatus detect(const char *path, OfframpDecoder *decoder, OfframpSession *session,
                            const OfframpModelInfo *info) {
    static char bytes[32 << 20];
    FILE *file = fopen(path, "rbe");
    if (!file)
        exit(EXIT_FAILURE);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    OfframpImage image;
    OfframpDetections found = {0};
    OfframpStatus status = offramp_decode(decoder, bytes, size, 0, &image);
    if (status == OFFRAMP_OK)
        status = offramp_session_begin(session, &image, &(OfframpInput){.precision = OFFRAMP_FP32});
    if (status == OFFRAMP_OK)
        status =
            offramp_session_run(session, &(OfframpRun){info->exit_count - 1, .min_score = 0.25F}, &found);
    for (int i = 0; i < found.count; i++) {
        const OfframpDetection *box = &found.detections[i];
        printf("%s %g %g %g %g,", info->labels[box->class_id], box->x_min, box->y_min, box->x_max,
               box->y_max);
    }
    return status;
}

int main(int argc, char **argv) {
    OfframpModel *model;
    OfframpSession *session;
    OfframpDecoder *decoder;
    if (argc < 2 || offramp_model_open(argv[1], NULL, &model) != OFFRAMP_OK ||
        offramp_session_create(model, &session) != OFFRAMP_OK ||
        offramp_decoder_create(&decoder) != OFFRAMP_OK)
        return EXIT_FAILURE;
    for (int i = 2; i < argc; i++) {
        if (detect(argv[i], decoder, session, offramp_model_info(model)) != OFFRAMP_OK)
            printf("! %s", offramp_error());
        puts("");
    }
    offramp_decoder_free(decoder);
    offramp_session_free(session);
    offramp_model_close(model);
    return EXIT_SUCCESS;
}
