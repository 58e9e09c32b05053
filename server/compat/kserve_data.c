#include "server/compat/kserve_data.h"

#include <gnutls/gnutls.h>
#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#include "base/fail.h"

enum { REQUEST_DEPTH = 1, INPUT_DEPTH = 3 };

static bool is_space(uint8_t c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

// The quote that closes the string which `opening` begins, or NULL.
static uint8_t *closing_quote(uint8_t *opening, const uint8_t *end) {
    for (uint8_t *quote = opening; (quote = memchr(quote + 1, '"', (size_t)(end - quote - 1)));) {
        size_t backslashes = 0;
        while (*(quote - 1 - backslashes) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return quote;
    }
    return NULL;
}

static bool is_quoted(const uint8_t *opening, const uint8_t *closing, const char *name) {
    return (size_t)(closing - opening - 1) == strlen(name) && memcmp(opening + 1, name, strlen(name)) == 0;
}

ProtobufCBinaryData data_find(ProtobufCBinaryData json) {
    uint8_t *const end = json.data + json.len, *start = NULL;
    // The string before a bracket, in an object, is the name of its member.
    bool is_in_inputs = false, is_after_name = false;
    ptrdiff_t depth = 0;
    for (uint8_t *at = json.data; at < end; at++) {
        if (*at == '"') {
            uint8_t *opening = at;
            if (!(at = closing_quote(opening, end)))
                break;
            if (depth == REQUEST_DEPTH)
                is_in_inputs = is_quoted(opening, at, "inputs");
            is_after_name = is_in_inputs && depth == INPUT_DEPTH && is_quoted(opening, at, "data");
        } else if (*at == '[' || *at == '{') {
            if (depth++ == INPUT_DEPTH && is_after_name && *at == '[')
                start = at + 1;
        } else if ((*at == ']' || *at == '}') && --depth == INPUT_DEPTH && start) {
            return (ProtobufCBinaryData){(size_t)(at - start), start};
        }
    }
    return (ProtobufCBinaryData){0, end};
}

OfframpStatus data_read_numbers(ProtobufCBinaryData *data) {
    enum { FIRST_OF_LIST, AFTER_COMMA, AFTER_VALUE } place = FIRST_OF_LIST;
    const uint8_t *at = data->data, *const end = at + data->len;
    uint8_t *to = data->data;
    for (; at < end; at++) {
        if (place != AFTER_VALUE && *at >= '0' && *at <= '9') {
            unsigned value = *at - '0';
            while (at + 1 < end && at[1] >= '0' && at[1] <= '9' && value <= UINT8_MAX)
                value = 10 * value + (*++at - '0');
            if (value > UINT8_MAX)
                break;
            *to++ = (uint8_t)value;
            place = AFTER_VALUE;
        } else if (*at == ',' && place == AFTER_VALUE) {
            place = AFTER_COMMA;
        } else if (*at == '[' && place != AFTER_VALUE) {
            place = FIRST_OF_LIST;
        } else if (*at == ']' && place != AFTER_COMMA) {
            place = AFTER_VALUE;
        } else if (!is_space(*at)) {
            break;
        }
    }
    if (at < end || place == AFTER_COMMA)
        return FAIL(OFFRAMP_INVALID, "a UINT8 image's data must be a list of whole numbers from 0 to 255");
    data->len = (size_t)(to - data->data);
    return OFFRAMP_OK;
}

// False unless `data` is one string, with or without space around it.
static bool decode_string(ProtobufCBinaryData data, gnutls_datum_t *file) {
    uint8_t *start = data.data, *end = start + data.len;
    while (start < end && is_space(*start))
        start++;
    while (start < end && is_space(end[-1]))
        end--;
    if (start == end || *start != '"' || closing_quote(start, end) != end - 1)
        return false;
    const size_t size = (size_t)(end - start);
    gnutls_datum_t text = {start + 1, (unsigned)size - 2};
    json_auto_t *unescaped = NULL;
    // Some writers escape '/', '+' or '=', and some break the lines.
    if (memchr(start, '\\', size)) {
        unescaped = json_loadb((const char *)start, size, JSON_DECODE_ANY, NULL);
        text = (gnutls_datum_t){(uint8_t *)json_string_value(unescaped),
                                (unsigned)json_string_length(unescaped)};
    }
    return text.size && gnutls_base64_decode2(&text, file) == GNUTLS_E_SUCCESS;
}

OfframpStatus data_read_base64(ProtobufCBinaryData *data) {
    gnutls_datum_t file;
    if (!decode_string(*data, &file))
        return FAIL(OFFRAMP_INVALID, "a BYTES image's data must be a list of one string, the file in base64");
    memcpy(data->data, file.data, data->len = file.size);
    gnutls_free(file.data);
    return OFFRAMP_OK;
}
