// JSON, YAML and a URL's query to the API's messages, and back. The first byte chooses the message.
#include <stdlib.h>
#include <string.h>

#include "proto/api.h"
#include "proto/check.h"
#include "proto/yaml_read.h"
#include "tests/fuzz/harness.h"

// Each method's request, then its reply.
static const ProtobufCMessageDescriptor *choose_type(uint8_t choice) {
    const ProtobufCServiceDescriptor *service = &offramp__v1__offramp__descriptor;
    const ProtobufCMethodDescriptor *method = &service->methods[choice / 2 % service->n_methods];
    return choice % 2 ? method->output : method->input;
}

// What was read must do for gRPC too, and must be written as text that reads back the same.
static void check_message(const ProtobufCMessage *message, Region *region) {
    REQUIRE(ACCEPTS(message_check(message)));
    char *text = message_to_text(message);
    ProtobufCMessage *again = api_new(region, message->descriptor);
    REQUIRE(text && again && !strchr(text, '\n'));
    REQUIRE(ACCEPTS(message_from_text(again, text, strlen(text), region)));
    char *text_again = message_to_text(again);
    REQUIRE(text_again && strcmp(text, text_again) == 0);
    free(text_again);
    free(text);
}

static void check_query(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size,
                        Region *region) {
    char *name = text_of(data, size), *equals = strchr(name, '=');
    ProtobufCMessage *message = api_new(region, type);
    if (equals) {
        *equals = '\0';
        if (ACCEPTS(message_set_from_query(message, name, equals + 1, region)))
            REQUIRE(ACCEPTS(message_check(message)));
    }
    free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    const ProtobufCMessageDescriptor *type = choose_type(*data);
    const char *text = (const char *)++data;
    size--;
    Region region = {0};
    ProtobufCMessage *message = api_new(&region, type);
    if (ACCEPTS(message_from_text(message, text, size, &region)))
        check_message(message, &region);

    json_auto_t *yaml = NULL;
    message = api_new(&region, type);
    if (ACCEPTS(yaml_to_json(text, size, &yaml)) && ACCEPTS(message_from_yaml(message, yaml, &region)))
        check_message(message, &region);

    check_query(type, data, size, &region);
    region_free(&region);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_chosen(data, size, room, &seed);
}
