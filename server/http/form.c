#include "server/http/form.h"

#include <string.h>
#include <strings.h>

#include "base/fail.h"

enum { PARSER_BYTES = 32 * 1024 };

typedef struct {
    Exchange *exchange;
    Form *form;
    char *end; // Of the parts so far. It stays behind what the parser has read.
    OfframpStatus status;
} FormReader;

bool exchange_has_form(const Exchange *exchange) {
    static const char form_type[] = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    const char *type = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    return type && strncasecmp(type, form_type, sizeof form_type - 1) == 0;
}

static OfframpStatus begin_part(FormReader *reader, const char *name, bool is_file) {
    Form *form = reader->form;
    if (form->count == FORM_MAX_PARTS)
        return FAIL(OFFRAMP_TOO_LARGE, "the form has more than %d parts", FORM_MAX_PARTS);
    const char *kept = region_string(&reader->exchange->region, name ? name : "");
    if (!kept)
        return FAIL_NO_MEMORY();
    reader->end += form->count > 0;
    form->parts[form->count++] = (FormPart){kept, is_file, reader->end, 0};
    return OFFRAMP_OK;
}

static enum MHD_Result add_piece(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *file_name, const char *type, const char *encoding,
                                 const char *data, uint64_t offset, size_t size) {
    (void)kind, (void)type, (void)encoding;
    FormReader *reader = context;
    const FormPart *last = reader->form->count ? &reader->form->parts[reader->form->count - 1] : NULL;
    // The parser may announce a part with no bytes, and then begin it again.
    const bool goes_on = last && offset == last->size && strcmp(last->name, name ? name : "") == 0;
    if (!goes_on && (reader->status = begin_part(reader, name, file_name != NULL)) != OFFRAMP_OK)
        return MHD_NO;
    reader->end = mempcpy(reader->end, data, size);
    *reader->end = '\0';
    reader->form->parts[reader->form->count - 1].size += size;
    return MHD_YES;
}

OfframpStatus exchange_read_form(Exchange *exchange, Form *form) {
    FormReader reader = {exchange, form, exchange->body, OFFRAMP_OK};
    form->count = 0;
    struct MHD_PostProcessor *parser =
        MHD_create_post_processor(exchange->connection, PARSER_BYTES, add_piece, &reader);
    if (!parser)
        return FAIL(OFFRAMP_INVALID, "the form's Content-Type names no boundary");
    const bool parsed = MHD_post_process(parser, exchange->body, exchange->size) == MHD_YES;
    const bool whole = MHD_destroy_post_processor(parser) == MHD_YES;
    TRY(reader.status);
    return parsed && whole ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "the multipart form is damaged or cut off");
}
