#include "clients/ctl/selector.h"

#include <string.h>

#include "base/files.h"
#include "clients/ctl/memory.h"

static OfframpStatus narrow(char *term, const FleetFile *file, bool *chosen) {
    char *label = term, *value = strpbrk(term, "!=");
    const bool negated = value && *value == '!';
    if (negated && value[1] != '=')
        *label = '\0';
    if (value) {
        const int sign_length = value[1] == '=' ? 2 : 1;
        *value = '\0';
        value = trim(value + sign_length);
    }
    if (!*(label = trim(label)))
        return FAIL(OFFRAMP_INVALID, "a selector's terms are LABEL=VALUE, LABEL!=VALUE or LABEL");
    bool is_known = false;
    for (int i = 0; i < file->entry_count; i++) {
        const Entry *entry = &file->entries[i];
        const char *own = strcmp(label, "name") == 0
                              ? entry->name
                              : json_string_value(json_object_get(entry->labels, label));
        is_known |= own != NULL;
        chosen[i] &= negated != (own && (!value || strcmp(own, value) == 0));
    }
    // Otherwise a mistyped label with != would choose every node.
    return is_known ? OFFRAMP_OK : FAIL(OFFRAMP_NOT_FOUND, "no node has the label \"%s\"", label);
}

OfframpStatus selector_choose(const char *selector, const FleetFile *file, Region *region, bool **chosen) {
    *chosen = memset(NEW(region, bool, file->entry_count), true, (size_t)file->entry_count);
    for (char *terms = selector ? text_of(region, "%s", selector) : NULL; terms;)
        TRY(narrow(strsep(&terms, ","), file, *chosen));
    return memchr(*chosen, true, (size_t)file->entry_count)
               ? OFFRAMP_OK
               : FAIL(OFFRAMP_NOT_FOUND, "no node matches the selector \"%s\"", selector);
}
