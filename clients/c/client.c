#include "clients/c/client.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "clients/c/reply.h"
#include "clients/c/url.h"

enum { MOST_IDLE_CONNECTIONS = 1024 };

struct ClientCall {
    LIST_ENTRY(ClientCall) link;
    Client *client;
    CURL *easy;
    CURLU *url;
    struct curl_slist *headers, *connect_to;
    ClientCallback *done;
    void *context;
    double started_ms, timeout_ms;
    double excused_ms; // Added to the timeout of a patient call.
    bool is_patient;
    char *body;
    size_t body_bytes, body_capacity, max_reply_bytes;
    bool too_large;
    char error[1024];
};

struct Client {
    CURLM *multi;
    LIST_HEAD(, ClientCall) calls;
    int call_count;
};

OfframpStatus client_create(Client **client) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return FAIL(OFFRAMP_SYSTEM, "libcurl could not start");
    *client = calloc(1, sizeof **client);
    CURLM *multi = *client ? curl_multi_init() : NULL;
    if (!multi) {
        free(*client);
        *client = NULL;
        curl_global_cleanup();
        return FAIL_NO_MEMORY();
    }
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)MOST_IDLE_CONNECTIONS);
    (*client)->multi = multi;
    return OFFRAMP_OK;
}

void client_destroy(Client *client) {
    if (!client)
        return;
    for (ClientCall *call = LIST_FIRST(&client->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        client_cancel(call);
    }
    curl_multi_cleanup(client->multi);
    free(client);
    curl_global_cleanup();
}

static size_t take_bytes(const char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    ClientCall *call = context;
    call->too_large = size > call->max_reply_bytes - call->body_bytes;
    if (call->too_large)
        return 0;
    if (call->body_bytes + size >= call->body_capacity) {
        const size_t capacity = MIN(2 * (call->body_bytes + size), call->max_reply_bytes) + 1;
        char *body = realloc(call->body, capacity);
        if (!body)
            return 0;
        call->body = body;
        call->body_capacity = capacity;
    }
    memcpy(call->body + call->body_bytes, bytes, size);
    call->body_bytes += size;
    call->body[call->body_bytes] = '\0';
    return size;
}

// It adds nothing if `value` is NULL.
static OfframpStatus add_line(struct curl_slist **list, const char *before, const char *value,
                              const char *after) {
    char *line;
    if (!value)
        return OFFRAMP_OK;
    if (strpbrk(value, "\r\n"))
        return FAIL(OFFRAMP_INVALID, "a header cannot hold a line break");
    if (asprintf(&line, "%s%s%s", before, value, after) < 0)
        return FAIL_NO_MEMORY();
    struct curl_slist *longer = curl_slist_append(*list, line);
    free(line);
    if (!longer)
        return FAIL_NO_MEMORY();
    *list = longer;
    return OFFRAMP_OK;
}

static OfframpStatus make_lists(ClientCall *call, const ClientNode *node, const ClientRequest *request) {
    const char *type = request->json ? "application/json" : request->body ? "application/octet-stream" : NULL;
    TRY(add_line(&call->headers, "Content-Type: ", type, ""));
    TRY(add_line(&call->headers, "Authorization: Bearer ", node->key, ""));
    TRY(add_line(&call->headers, "If-Match: ", request->if_match, ""));
    TRY(add_line(&call->headers, "", request->header, ""));
    // Waiting for "100 Continue" would cost a large frame a round trip.
    TRY(add_line(&call->headers, "", "Expect:", ""));
    const bool is_ipv6 = node->address && strchr(node->address, ':');
    return add_line(&call->connect_to, is_ipv6 ? "::[" : "::", node->address, is_ipv6 ? "]:" : ":");
}

static OfframpStatus set_up(ClientCall *call, const ClientNode *node, const ClientRequest *request) {
    TRY(url_of_request(node, request, &call->url));
    TRY(make_lists(call, node, request));
    CURL *easy = call->easy = curl_easy_init();
    if (!easy)
        return FAIL_NO_MEMORY();
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_CURLU, call->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, call->connect_to);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->error);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    // Otherwise ending a call waits for its name lookup, and every other call waits too.
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    bool failed = curl_easy_setopt(easy, CURLOPT_PROXY, "") ||
                  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (node->ca_file)
        failed |= curl_easy_setopt(easy, CURLOPT_CAINFO, node->ca_file) ||
                  curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (request->json) {
        failed |= curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->json) != CURLE_OK;
    } else if (request->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_bytes);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
    }
    return failed || curl_multi_add_handle(call->client->multi, easy) ? FAIL_NO_MEMORY() : OFFRAMP_OK;
}

OfframpStatus client_start(Client *client, const ClientNode *node, const ClientRequest *request,
                           ClientCallback *done, void *context, ClientCall **started) {
    ClientCall *call = malloc(sizeof *call);
    if (!call)
        return FAIL_NO_MEMORY();
    *call = (ClientCall){
        .client = client,
        .done = done,
        .context = context,
        .started_ms = clock_ms(),
        .timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : CLIENT_DEFAULT_TIMEOUT_MS,
        .is_patient = request->is_patient,
        .max_reply_bytes = request->max_reply_bytes ? request->max_reply_bytes : CLIENT_DEFAULT_REPLY_BYTES,
    };
    LIST_INSERT_HEAD(&client->calls, call, link);
    client->call_count++;
    const OfframpStatus status = set_up(call, node, request);
    if (status != OFFRAMP_OK)
        client_cancel(call);
    else if (started)
        *started = call;
    return status;
}

void client_cancel(ClientCall *call) {
    LIST_REMOVE(call, link);
    call->client->call_count--;
    curl_multi_remove_handle(call->client->multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_url_cleanup(call->url);
    curl_slist_free_all(call->headers);
    curl_slist_free_all(call->connect_to);
    free(call->body);
    free(call);
}

static OfframpStatus read_reply(const ClientCall *call, CURLcode code, ClientReply *reply) {
    if (call->too_large)
        return FAIL(OFFRAMP_TOO_LARGE, "the reply has over %zu bytes", call->max_reply_bytes);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return FAIL(OFFRAMP_CANCELLED, "no reply within %g s", call->timeout_ms / 1e3);
    if (code == CURLE_COULDNT_CONNECT) {
        long cause = 0;
        curl_easy_getinfo(call->easy, CURLINFO_OS_ERRNO, &cause);
        return FAIL(OFFRAMP_SYSTEM, "cannot connect%s%s", cause ? ": " : "",
                    cause ? strerror((int)cause) : "");
    }
    if (code != CURLE_OK)
        return FAIL(OFFRAMP_SYSTEM, "%s", *call->error ? call->error : curl_easy_strerror(code));
    long http_status = 0;
    curl_off_t retry_after = 0;
    struct curl_header *etag;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &http_status);
    curl_easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &retry_after);
    if (curl_easy_header(call->easy, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
        reply->etag = etag->value;
    reply->http_status = (int)http_status;
    reply->retry_after_ms = 1e3 * (double)retry_after;
    reply->body = call->body ? call->body : "";
    reply->body_bytes = call->body_bytes;
    return reply_outcome(reply);
}

static void end_call(ClientCall *call, CURLcode code) {
    ClientReply reply = {.body = "", .error = call->error, .ms = clock_ms() - call->started_ms};
    reply.status = read_reply(call, code, &reply);
    snprintf(call->error, sizeof call->error, "%s", reply.status == OFFRAMP_OK ? "" : offramp_error());
    call->done(call->context, &reply);
    client_cancel(call);
}

static double due_ms(const ClientCall *call) {
    return call->started_ms + call->timeout_ms + call->excused_ms;
}

// Or NULL.
static ClientCall *first_due(const Client *client) {
    ClientCall *first = LIST_FIRST(&client->calls), *call;
    LIST_FOREACH(call, &client->calls, link)
        first = due_ms(call) < due_ms(first) ? call : first;
    return first;
}

static void move_calls_on(Client *client) {
    const double start = clock_ms();
    curl_multi_perform(client->multi, &(int){0});
    const double busy_ms = clock_ms() - start;
    ClientCall *call;
    LIST_FOREACH(call, &client->calls, link)
        call->excused_ms += call->is_patient ? busy_ms : 0;
}

int client_step(Client *client, double wait_ms) {
    ClientCall *first = first_due(client);
    if (first)
        wait_ms = MIN(wait_ms, due_ms(first) - clock_ms());
    curl_multi_poll(client->multi, NULL, 0, (int)ceil(CLAMP(wait_ms, 0, INT_MAX)), NULL);
    move_calls_on(client);
    int count;
    for (const CURLMsg *ended; (ended = curl_multi_info_read(client->multi, &count));) {
        char *call;
        curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &call);
        end_call((ClientCall *)call, ended->data.result);
    }
    // If others are due too, the next step does not sleep.
    first = first_due(client);
    if (first && due_ms(first) <= clock_ms())
        end_call(first, CURLE_OPERATION_TIMEDOUT);
    return client->call_count;
}

void client_finish(Client *client) {
    while (client->call_count)
        client_step(client, INT_MAX);
}

void client_wake(Client *client) {
    curl_multi_wakeup(client->multi);
}
