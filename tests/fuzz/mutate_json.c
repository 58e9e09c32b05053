// Jansson is not instrumented, so changed bytes alone would seldom get past it.
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/harness.h"

enum { STRING_ROOM = 300 };

typedef struct {
    json_t *parent, *value;
    const char *key; // NULL in a list.
    size_t index;
} Place;

// Each value is as likely to be chosen as any other.
static void choose(json_t *json, unsigned *seed, size_t *seen, Place *chosen) {
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach(json, key, value) {
        if (pick(seed, ++*seen) == 0)
            *chosen = (Place){json, value, key, 0};
        choose(value, seed, seen, chosen);
    }
    json_array_foreach(json, index, value) {
        if (pick(seed, ++*seen) == 0)
            *chosen = (Place){json, value, NULL, index};
        choose(value, seed, seen, chosen);
    }
}

static json_t *changed(const json_t *value, const json_t *other, unsigned *seed) {
    if (pick(seed, 4) == 0)
        return json_deep_copy(other);
    if (pick(seed, 8) == 0)
        return json_loads((const char *[]){"null", "true", "[]", "{}", "\"\"", "0"}[pick(seed, 6)],
                          JSON_DECODE_ANY, NULL);
    if (!json_is_string(value))
        return pick(seed, json_is_real(value) ? 2 : 8) ? json_integer(pick_integer(seed))
                                                       : json_real(pick_real(seed));
    uint8_t text[STRING_ROOM];
    const size_t length = MIN(json_string_length(value), sizeof text);
    memcpy(text, json_string_value(value), length);
    return json_stringn((char *)text, LLVMFuzzerMutate(text, length, sizeof text));
}

static void change(const Place *place, const Place *other, unsigned *seed) {
    json_t *value = changed(place->value, other->value, seed);
    const size_t how = pick(seed, 8);
    if (place->key && how == 0)
        json_object_del(place->parent, place->key);
    else if (place->key)
        json_object_set(place->parent, how == 1 && other->key ? other->key : place->key, value);
    else if (how == 0)
        json_array_remove(place->parent, place->index);
    else if (how < 3)
        json_array_append(place->parent, place->value);
    else
        json_array_set(place->parent, place->index, value);
    json_decref(value);
}

size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned *seed) {
    json_auto_t *json = pick(seed, 5) ? json_loadb((char *)data, size, 0, NULL) : NULL;
    Place place = {0}, other = {0};
    choose(json, seed, &(size_t){0}, &place);
    choose(json, seed, &(size_t){0}, &other);
    if (!place.value || !other.value)
        return LLVMFuzzerMutate(data, size, room);
    change(&place, &other, seed);
    const size_t written = json_dumpb(json, (char *)data, room, JSON_COMPACT);
    return MIN(written, room);
}

size_t mutate_chosen(uint8_t *data, size_t size, size_t room, unsigned *seed) {
    if (size < 2 || pick(seed, 50) == 0)
        return LLVMFuzzerMutate(data, size, room);
    return 1 + mutate_json(data + 1, size - 1, room - 1, seed);
}
