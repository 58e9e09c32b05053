#include "server/web/assets.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "pipeline/sample.h"

// The page may load only from this node. Trusted Types forbid every way of turning text into markup.
#define POLICY                                                                                               \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "    \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// The build defines FOR_EACH_ASSET, with a symbol, a name and a path for each file of static/.
#include "server/web/asset_list.h"

#define EMBED(symbol, name, path)                                                                            \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection");                \
    __attribute__((visibility("hidden"))) extern const char symbol[]; /* NOLINT(bugprone-macro-parentheses)  \
                                                                       */
FOR_EACH_ASSET(EMBED)

#define ROW(symbol, name, path) {name, symbol},
static const struct { const char *name, *text; } assets[] = {FOR_EACH_ASSET(ROW)};

static const struct {
    const char *ending, *type;
} types[] = {{".html", "text/html; charset=utf-8"},
             {".css", "text/css; charset=utf-8"},
             {".js", "text/javascript; charset=utf-8"},
             {".svg", "image/svg+xml"},
             {".jpg", "image/jpeg"}};

static const void *find(const char *name, size_t *size) {
    for (int i = 0; i < COUNT_OF(assets); i++) {
        if (strcmp(assets[i].name, name) == 0) {
            *size = strlen(assets[i].text);
            return assets[i].text;
        }
    }
    return strcmp(name, "sample.jpg") == 0 ? sample_photo(size) : NULL;
}

OfframpStatus get_asset(Exchange *exchange) {
    const char *name = exchange->parameter_count ? exchange->parameters[0].value : "index.html";
    size_t size;
    const void *bytes = find(name, &size);
    if (!bytes)
        return FAIL(OFFRAMP_NOT_FOUND, "the dashboard has no file %.100s", name);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < COUNT_OF(types); i++)
        if (strcmp(strrchr(name, '.'), types[i].ending) == 0)
            MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, types[i].type);
    MHD_add_response_header(response, "Content-Security-Policy", POLICY);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    // After an upgrade, a browser must not mix old files with new.
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    exchange->response = response;
    exchange->code = MHD_HTTP_OK;
    return OFFRAMP_OK;
}
