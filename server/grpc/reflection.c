// grpc.reflection.v1, and v1alpha, whose messages are the same. No file imports another or has extensions.
#include "base/fail.h"
#include "base/numbers.h"
#include "proto/schema.h"
#include "proto/standard/reflection_v1.pb-c.h"
#include "server/api/errors.h"
#include "server/grpc/services.h"

typedef Grpc__Reflection__V1__ServerReflectionRequest Request;
typedef Grpc__Reflection__V1__ServerReflectionResponse Response;
#define TYPE(name) (&grpc__reflection__v1__##name##__descriptor)
#define ASKS(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##what
#define GIVES(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##what##_RESPONSE

static OfframpStatus give_not_found(Region *region, Response *response) {
    response->message_response_case = GIVES(ERROR);
    response->error_response = api_new(region, TYPE(error_response));
    if (!response->error_response)
        return FAIL_NO_MEMORY();
    response->error_response->error_code = GRPC_NOT_FOUND;
    response->error_response->error_message = "the node has no such file, symbol or extension";
    return OFFRAMP_OK;
}

static OfframpStatus give_file(Region *region, const char *name, Response *response) {
    const ProtobufCBinaryData *file = schema_file(name);
    if (!file)
        return give_not_found(region, response);
    response->message_response_case = GIVES(FILE_DESCRIPTOR);
    response->file_descriptor_response = api_new(region, TYPE(file_descriptor_response));
    if (!response->file_descriptor_response)
        return FAIL_NO_MEMORY();
    response->file_descriptor_response->n_file_descriptor_proto = 1;
    response->file_descriptor_response->file_descriptor_proto = (ProtobufCBinaryData *)file;
    return OFFRAMP_OK;
}

static OfframpStatus give_no_extensions(Region *region, char *type, Response *response) {
    if (!schema_file(type))
        return give_not_found(region, response);
    response->message_response_case = GIVES(ALL_EXTENSION_NUMBERS);
    response->all_extension_numbers_response = api_new(region, TYPE(extension_number_response));
    if (!response->all_extension_numbers_response)
        return FAIL_NO_MEMORY();
    response->all_extension_numbers_response->base_type_name = type;
    return OFFRAMP_OK;
}

static OfframpStatus give_services(Region *region, Response *response) {
    Grpc__Reflection__V1__ListServiceResponse *list = api_new(region, TYPE(list_service_response));
    if (!list)
        return FAIL_NO_MEMORY();
    while (service_name((int)list->n_service))
        list->n_service++;
    list->service = api_new_list(region, TYPE(service_response), list->n_service);
    if (!list->service)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < list->n_service; i++)
        list->service[i]->name = (char *)service_name((int)i);
    response->message_response_case = GIVES(LIST_SERVICES);
    response->list_services_response = list;
    return OFFRAMP_OK;
}

static OfframpStatus reflect(ApiCall *call) {
    Region *region = call->frame.region;
    Request *request = call->request;
    Response *response = call->reply = api_new(region, TYPE(server_reflection_response));
    if (!response)
        return FAIL_NO_MEMORY();
    response->valid_host = request->host;
    response->original_request = request;
    switch (request->message_request_case) {
    case ASKS(FILE_BY_FILENAME):
        return give_file(region, request->file_by_filename, response);
    case ASKS(FILE_CONTAINING_SYMBOL):
        return give_file(region, request->file_containing_symbol, response);
    case ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE):
        return give_no_extensions(region, request->all_extension_numbers_of_type, response);
    case ASKS(LIST_SERVICES):
        return give_services(region, response);
    default:
        return give_not_found(region, response);
    }
}

static const ApiMethod methods[] = {{"ServerReflectionInfo", ROLE_ANY_KEY, reflect, .is_two_way = true}};

const ApiService reflection_service = {TYPE(server_reflection), methods, COUNT_OF(methods)};
