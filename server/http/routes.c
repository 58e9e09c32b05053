#include "server/http/routes.h"

#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "server/api/methods.h"
#include "server/compat/deepstack.h"
#include "server/compat/kserve_http.h"
#include "server/http/binding.h"
#include "server/http/pages.h"

static const Dialect *const dialects[] = {&deepstack_dialect, &kserve_dialect};

typedef struct {
    const char *name, *value;
    size_t name_length, value_length;
} Match;

bool route_next(int *place, Route *route) {
    while (*place < offramp_service.count) {
        const ApiMethod *method = &offramp_service.methods[(*place)++];
        *route = (Route){method->verb, method->path,       method->role,
                         binding_call, method->most_bytes, .method = method};
        if (method->verb)
            return true;
    }
    const int page = (*place)++ - offramp_service.count;
    if (page < page_count)
        *route = pages[page];
    return page < page_count;
}

static bool next_in(const Dialect *dialect, int *place, Route *route) {
    if (!dialect)
        return route_next(place, route);
    if (*place == dialect->count)
        return false;
    *route = dialect->routes[(*place)++];
    return true;
}

const Dialect *dialect_of(const char *path) {
    for (int i = 0; i < COUNT_OF(dialects); i++)
        for (const char *const *prefix = dialects[i]->prefixes; *prefix; prefix++)
            if (strncmp(path, *prefix, strlen(*prefix)) == 0)
                return dialects[i];
    return NULL;
}

// Where the value of a parameter ends, or NULL. A value may hold slashes, so the last one takes all it can.
static const char *end_of_value(const char *rest_of_pattern, const char *path) {
    const size_t literal = strcspn(rest_of_pattern, "{"), length = strlen(path);
    if (rest_of_pattern[literal])
        return memmem(path, length, rest_of_pattern, literal);
    return length >= literal ? path + length - literal : NULL;
}

static bool path_matches(const char *pattern, const char *path, Match *matches, int *count) {
    for (*count = 0;; ++*count) {
        const size_t literal = strcspn(pattern, "{");
        if (!pattern[literal])
            return strcmp(pattern, path) == 0;
        if (strncmp(pattern, path, literal) != 0)
            return false;
        const char *name = pattern + literal + 1, *value = path + literal;
        pattern = strchr(name, '}') + 1;
        path = end_of_value(pattern, value);
        if (!path)
            return false;
        matches[*count] = (Match){name, value, (size_t)(pattern - 1 - name), (size_t)(path - value)};
    }
}

static char *copy_text(Region *region, const char *text, size_t length) {
    char *copy = REGION_NEW(region, char, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

static void take_route(Exchange *exchange, const Route *route, const Match *matches, int count) {
    exchange->route = *route;
    for (int i = 0; i < count; i++) {
        PathParameter *parameter = &exchange->parameters[exchange->parameter_count++];
        parameter->name = copy_text(&exchange->region, matches[i].name, matches[i].name_length);
        parameter->value = copy_text(&exchange->region, matches[i].value, matches[i].value_length);
        if (!parameter->name || !parameter->value) {
            respond_with_failure(exchange, OFFRAMP_NO_MEMORY, "out of memory");
            return;
        }
    }
}

static void respond_with_paths(Exchange *exchange, const char *path) {
    fail_set_message("there is nothing at %.100s; the paths are", path);
    const char *last = "";
    Route route;
    for (int place = 0; next_in(exchange->dialect, &place, &route); last = route.path)
        if (strcmp(route.path, last) != 0)
            fail_set_message("%s%s %s", offramp_error(), *last ? "," : "", route.path);
    respond_with_failure(exchange, OFFRAMP_NOT_FOUND, offramp_error());
}

// The first pattern that matches, unless another goes on from where that one ends. NULL if none matches.
static const char *choose_pattern(const Dialect *dialect, const char *path) {
    const char *pattern = NULL;
    Route route;
    Match matches[MOST_PATH_PARAMETERS];
    for (int place = 0, count; next_in(dialect, &place, &route);)
        if ((!pattern || strncmp(pattern, route.path, strlen(pattern)) == 0) &&
            path_matches(route.path, path, matches, &count))
            pattern = route.path;
    return pattern;
}

void route_find(Exchange *exchange, const char *verb, const char *path) {
    const char *wanted = strcmp(verb, "HEAD") == 0 ? "GET" : verb;
    const char *pattern = choose_pattern(exchange->dialect, path);
    if (!pattern) {
        respond_with_paths(exchange, path);
        return;
    }
    char allowed[64] = "";
    Route route;
    for (int place = 0; next_in(exchange->dialect, &place, &route);) {
        Match matches[MOST_PATH_PARAMETERS];
        int count;
        if (strcmp(pattern, route.path) != 0 || !path_matches(route.path, path, matches, &count))
            continue;
        if (strcmp(route.verb, wanted) == 0) {
            take_route(exchange, &route, matches, count);
            return;
        }
        const size_t length = strlen(allowed);
        snprintf(allowed + length, sizeof allowed - length, "%s%s", length ? ", " : "", route.verb);
    }
    fail_set_message("%.100s takes %s, not %.20s", path, allowed, verb);
    respond_with_error(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "wrong_method", offramp_error());
    if (exchange->response)
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_ALLOW, allowed);
}
