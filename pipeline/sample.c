#include "pipeline/sample.h"

// C has no #embed before C23. The build gives the path.
__asm__(".pushsection .rodata\n"
        "sample_photo_start: .incbin \"" SAMPLE_PHOTO "\"\n"
        "sample_photo_end:\n"
        ".popsection");

__attribute__((visibility("hidden"))) extern const char sample_photo_start[], sample_photo_end[];

const void *sample_photo(size_t *size) {
    *size = (size_t)(sample_photo_end - sample_photo_start);
    return sample_photo_start;
}
