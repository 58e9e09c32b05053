#include "profiler/sample_reader.h"

#include "profiler/photo.h"

static OfframpStatus wind_to(SampleReader *reader, const Sample *sample) {
    if (reader->path != sample->path || reader->frames_read > sample->frame_number) {
        sample_reader_close(reader);
        TRY(clip_open(sample->path, 1, &reader->clip));
        reader->path = sample->path;
    }
    for (; reader->frames_read < sample->frame_number; reader->frames_read++) {
        TRY(clip_next(reader->clip, &reader->picture));
        if (!reader->picture)
            return FAIL(OFFRAMP_INVALID, "only %d of its frames can be decoded", reader->frames_read);
    }
    return OFFRAMP_OK;
}

OfframpStatus sample_read(SampleReader *reader, Region *region, const Sample *sample, Frame *frame) {
    if (!sample->frame_number)
        return photo_read(region, sample->path, frame);
    TRY(in_file(sample->path, wind_to(reader, sample)));
    *frame = frame_of_picture(reader->picture);
    return OFFRAMP_OK;
}

void sample_reader_close(SampleReader *reader) {
    clip_close(reader->clip);
    *reader = (SampleReader){0};
}
