#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fail.h"
#include "video/video.h"

// The module lies in the same place beside the program in a build folder and under any prefix.
static OfframpStatus load(const VideoLibrary **library) {
    char program[PATH_MAX] = "", path[PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return FAIL(OFFRAMP_SYSTEM, "cannot find the video module without /proc/self/exe: %m");
    snprintf(path, sizeof path, "%s/" MODULE_FROM_PROGRAM, dirname(program));
    void *module = dlopen(path, RTLD_LAZY);
    VideoEntry *entry = module ? (VideoEntry *)dlsym(module, VIDEO_ENTRY) : NULL;
    if (!entry)
        return FAIL(OFFRAMP_UNSUPPORTED, "videos need Offramp's video module and FFmpeg's libraries: %s",
                    dlerror());
    static const VideoHost host = {fail_set_message, decode_recognise, decode_planes};
    *library = entry(&host);
    return OFFRAMP_OK;
}

OfframpStatus video_library(const VideoLibrary **library) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const VideoLibrary *loaded;
    pthread_mutex_lock(&lock);
    const OfframpStatus status = loaded ? OFFRAMP_OK : load(&loaded);
    *library = loaded;
    pthread_mutex_unlock(&lock);
    return status;
}
