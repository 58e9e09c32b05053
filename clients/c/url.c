#include "clients/c/url.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"
#include "proto/json.h"

static bool has_part(CURLU *url, CURLUPart part, const char *value) {
    char *text = NULL;
    const bool has = curl_url_get(url, part, &text, 0) == CURLUE_OK && (!value || strcmp(text, value) == 0);
    curl_free(text);
    return has;
}

static OfframpStatus parse_node(const ClientNode *node, CURLU *url) {
    if (!url)
        return FAIL_NO_MEMORY();
    if (!node->url || curl_url_set(url, CURLUPART_URL, node->url, 0) != CURLUE_OK ||
        !(has_part(url, CURLUPART_SCHEME, "http") || has_part(url, CURLUPART_SCHEME, "https")))
        return FAIL(OFFRAMP_INVALID, "a node's URL must be like http://host:8640 or https://host:8640");
    if (has_part(url, CURLUPART_USER, NULL) || has_part(url, CURLUPART_QUERY, NULL) ||
        has_part(url, CURLUPART_FRAGMENT, NULL))
        return FAIL(OFFRAMP_INVALID, "a node's URL cannot have a user, a password, a ? or a #");
    for (const char *c = node->key; c && *c; c++)
        if (*c < ' ' || *c > '~')
            return FAIL(OFFRAMP_INVALID, "a key must be one line of printable ASCII");
    return OFFRAMP_OK;
}

OfframpStatus client_check_node(const ClientNode *node) {
    CURLU *url = curl_url();
    const OfframpStatus status = parse_node(node, url);
    curl_url_cleanup(url);
    if (status == OFFRAMP_OK && node->ca_file && access(node->ca_file, R_OK) != 0)
        return FAIL(OFFRAMP_NOT_FOUND, "cannot read %s: %m", node->ca_file);
    return status;
}

static OfframpStatus add_route(CURLU *url, const ClientRequest *request) {
    const char *name = request->name ? request->name : "";
    // In a URL these would name another route.
    if (request->name && (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0))
        return FAIL(OFFRAMP_INVALID, "\"%s\" cannot be a name", name);
    char *prefix = NULL, *path = NULL, *escaped = curl_easy_escape(NULL, name, 0);
    bool added = escaped && curl_url_get(url, CURLUPART_PATH, &prefix, 0) == CURLUE_OK;
    if (added) {
        int length = (int)strlen(prefix);
        while (length && prefix[length - 1] == '/')
            length--;
        added = asprintf(&path, "%.*s%s%s%s", length, prefix, request->route, escaped,
                         request->suffix ? request->suffix : "") >= 0;
    }
    if (added) {
        added = curl_url_set(url, CURLUPART_PATH, path, 0) == CURLUE_OK;
        free(path);
    }
    curl_free(prefix);
    curl_free(escaped);
    return added ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static bool add_parameter(CURLU *url, const char *name, const json_t *value) {
    char *number =
        json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    const char *text = number ? number : json_string_value(value);
    char *escaped = text ? curl_easy_escape(NULL, text, 0) : NULL, *pair;
    bool added = escaped && asprintf(&pair, "%s=%s", name, escaped) >= 0;
    if (added) {
        added = curl_url_set(url, CURLUPART_QUERY, pair, CURLU_APPENDQUERY) == CURLUE_OK;
        free(pair);
    }
    curl_free(escaped);
    free(number);
    return added;
}

static OfframpStatus add_query(CURLU *url, const ProtobufCMessage *query) {
    json_auto_t *fields = message_to_json(query);
    const char *name;
    json_t *value;
    json_object_foreach(fields, name, value) {
        const bool is_plain = json_is_string(value) || json_is_number(value) || json_is_boolean(value);
        if (is_plain && !add_parameter(url, name, value))
            return FAIL_NO_MEMORY();
    }
    return fields ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

OfframpStatus url_of_request(const ClientNode *node, const ClientRequest *request, CURLU **url) {
    *url = curl_url();
    TRY(parse_node(node, *url));
    TRY(add_route(*url, request));
    return request->query ? add_query(*url, request->query) : OFFRAMP_OK;
}
