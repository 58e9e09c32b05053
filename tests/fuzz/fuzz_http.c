// One request to a real HTTP server on loopback: KServe's JSON and binary bodies, forms, queries and cursors.
// An input is a line of verb and path, lines of headers, an empty line, and the body.
#include <ctype.h>
#include <jansson.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/http/server.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/node.h"

#define JSON_LENGTH_HEADER "Inference-Header-Content-Length: "

enum { REPLY_ROOM = 1 << 20, FIRST_ERROR = 400, FIRST_FAULT = 500 };

static int connect_to_server(void) {
    static struct sockaddr_in address;
    static HttpServer *server;
    static Listener listener;
    if (!server) {
        signal(SIGPIPE, SIG_IGN);
        REQUIRE(ACCEPTS(listener_open("127.0.0.1:0", &listener)));
        REQUIRE(getsockname(listener.socket, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
        listener.most_connections = 256;
        REQUIRE(ACCEPTS(http_server_start(fuzz_node(), &listener, 1, &server)));
    }
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    // Closing then resets, so that the ports do not run out.
    setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    // libFuzzer's alarm interrupts calls.
    REQUIRE(TEMP_FAILURE_RETRY(connect(client, (struct sockaddr *)&address, sizeof address)) == 0);
    return client;
}

// HTTP's own syntax and framing are libmicrohttpd's, so the request is made sound in those. NULL if it cannot
// be.
static char *write_request(char *head, const uint8_t *body, size_t body_size, size_t *size) {
    for (const char *c = head; *c; c++)
        if (iscntrl((unsigned char)*c) && *c != '\n')
            return NULL;
    if (strcasestr(head, "\ncontent-length") || strcasestr(head, "transfer-encoding") ||
        strcasestr(head, "connection") || strcasestr(head, "expect") || strstr(head, "\n "))
        return NULL;
    const char *first = strsep(&head, "\n");
    if (*first == ' ' || !strchr(first, ' '))
        return NULL;
    char *request;
    FILE *stream = open_memstream(&request, size);
    fprintf(stream, "%s HTTP/1.1\r\nConnection: close\r\nContent-Length: %zu\r\n", first, body_size);
    while (head)
        fprintf(stream, "%s\r\n", strsep(&head, "\n"));
    fputs("\r\n", stream);
    fwrite(body, 1, body_size, stream);
    fclose(stream);
    return request;
}

static size_t read_reply(int client, char *reply) {
    size_t size = 0;
    *reply = '\0';
    for (ssize_t got; !strstr(reply, "Content-Type: text/event-stream") &&
                      (got = TEMP_FAILURE_RETRY(read(client, reply + size, REPLY_ROOM - 1 - size))) > 0;)
        reply[size += (size_t)got] = '\0';
    return size;
}

static void check_reply(char *reply, size_t size, bool has_body) {
    char *body = strstr(reply, "\r\n\r\n");
    if (!body) // libmicrohttpd hangs up on a header with no colon.
        return;
    *body = '\0';
    body += 4;
    size -= (size_t)(body - reply);
    const long code = strtol(reply + strlen("HTTP/1.1"), NULL, 10);
    const char *stated = strstr(reply, JSON_LENGTH_HEADER);
    if (!has_body || (!stated && !strstr(reply, "application/json")))
        return;
    const size_t json_size = stated ? strtoul(stated + strlen(JSON_LENGTH_HEADER), NULL, 10) : size;
    REQUIRE(code < FIRST_FAULT && json_size <= size);
    json_auto_t *json = json_loadb(body, json_size, 0, NULL);
    const json_t *error = json_object_get(json, "error"), *output;
    REQUIRE(json && (code >= FIRST_ERROR) == (error != NULL));
    REQUIRE(!error || json_string_length(json_is_object(error) ? json_object_get(error, "message") : error));
    size_t index, binary_size = 0;
    json_array_foreach(json_object_get(json, "outputs"), index, output) {
        binary_size +=
            json_integer_value(json_object_get(json_object_get(output, "parameters"), "binary_data_size"));
    }
    REQUIRE(json_size + binary_size == size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char reply[REPLY_ROOM];
    const uint8_t *gap = memmem(data, size, "\n\n", 2);
    if (!gap)
        return 0;
    size_t request_size;
    char *head = text_of(data, (size_t)(gap - data));
    char *request = write_request(head, gap + 2, size - (size_t)(gap + 2 - data), &request_size);
    if (request) {
        const int client = connect_to_server();
        if (TEMP_FAILURE_RETRY(write(client, request, request_size)) == (ssize_t)request_size)
            check_reply(reply, read_reply(client, reply), strncmp(request, "HEAD ", 5) != 0);
        close(client);
    }
    free(request);
    free(head);
    return 0;
}

// Most changes go to the body. Where binary tensors follow its JSON, the header that says so is put right.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    enum { DIGITS = 4 };
    uint8_t *gap = memmem(data, size, "\n\n", 2);
    if (!gap || gap + 2 == data + size || pick(&seed, 4) == 0)
        return LLVMFuzzerMutate(data, size, room);
    uint8_t *body = gap + 2, *digits = gap - DIGITS;
    const size_t head = (size_t)(body - data);
    const bool is_stated =
        head > 2 + DIGITS && memmem(data, head, JSON_LENGTH_HEADER, strlen(JSON_LENGTH_HEADER));
    const size_t json_size =
        is_stated ? strtoul((char[DIGITS + 1]){digits[0], digits[1], digits[2], digits[3]}, NULL, 10) : 0;
    if (json_size == 0 || json_size >= size - head || pick(&seed, 3) == 0)
        return head + mutate_json(body, size - head, room - head, &seed);
    const size_t rest = size - head - json_size;
    memmove(data + room - rest, body + json_size, rest);
    const size_t changed = mutate_json(body, json_size, room - head - rest, &seed);
    memmove(body + changed, data + room - rest, rest);
    char text[24];
    snprintf(text, sizeof text, "%0*zu", DIGITS, changed);
    memcpy(digits, text, DIGITS);
    return head + changed + rest;
}
