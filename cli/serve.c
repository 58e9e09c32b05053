#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/model.h"
#include "server/api/call.h"
#include "server/grpc/server.h"
#include "server/http/server.h"

// One thread can read the requests of about this many workers.
enum { WORKERS_PER_HTTP_THREAD = 8 };

typedef struct {
    const char *address, *grpc_address;
    NodeOptions options;
    PipelineModel *model;
    Node *node;
    HttpServer *http;
    GrpcServer *grpc;
} Service;

static OfframpStatus log_start(Node *node, const Listener *listener) {
    Region region = {0};
    ApiStatus *status;
    const OfframpStatus outcome = node_status(node, &region, &status);
    if (outcome == OFFRAMP_OK) {
        for (size_t i = 0; i < status->n_notes; i++)
            LOG_WARNING("%s", status->notes[i]);
        LOG_INFO("energy is %s: %s", status->energy->source, status->energy->covers);
        LOG_INFO("ready at http://%s (threads: %d, instruction set: %s)", listener->address, status->threads,
                 status->isa);
    }
    region_free(&region);
    return outcome;
}

// A second node on a machine must start with only --http, so the default port being taken is no failure.
static OfframpStatus start_grpc(Service *service) {
    const char *address = service->grpc_address, *http_port = strrchr(service->address, ':');
    Listener listener;
    char beside[sizeof listener.address];
    snprintf(beside, sizeof beside, "%.*s:%s", (int)(http_port - service->address), service->address,
             strcmp(http_port, ":0") == 0 ? "0" : "8641");
    if (address && strcmp(address, "none") == 0)
        return OFFRAMP_OK;
    if (address) {
        TRY(listener_open(address, &listener));
    } else if (listener_open(beside, &listener) != OFFRAMP_OK) {
        LOG_WARNING("gRPC is off until --grpc names another address: %s", offramp_error());
        return OFFRAMP_OK;
    }
    TRY(grpc_server_start(service->node, &listener, &service->grpc));
    LOG_INFO("gRPC is at %s", listener.address);
    return OFFRAMP_OK;
}

static OfframpStatus serve(Service *service, const CommonOptions *common) {
    // Blocked before any thread starts, so that only sigwait sees them.
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);

    Listener listener;
    TRY(listener_open(service->address, &listener));
    TRY(cli_open_model(common, NULL, &service->model));
    TRY(node_open(service->model, &service->options, &service->node));
    TRY(http_server_start(service->node, &listener,
                          DIVIDE_UP(service->options.threads, WORKERS_PER_HTTP_THREAD), &service->http));
    TRY(start_grpc(service));
    TRY(log_start(service->node, &listener));
    int stop;
    sigwait(&stops, &stop);
    LOG_INFO("stopping on SIG%s", sigabbrev_np(stop));
    return OFFRAMP_OK;
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    char host_name[HOST_NAME_MAX + 1] = "";
    gethostname(host_name, sizeof host_name - 1);
    int frame_megabytes = 256;
    Service service = {
        .address = "127.0.0.1:8640",
        .options = {.name = host_name, .meter = {.sysfs = "/sys", .watts_per_core = DEFAULT_WATTS_PER_CORE}}};
    NodeOptions *node = &service.options;
    const Option options[] = {
        {"http", "HOST:PORT", "A loopback address (default: 127.0.0.1:8640)", .text = &service.address},
        {"grpc", "HOST:PORT|none", "The same for gRPC (default: port 8641 of that host)",
         .text = &service.grpc_address},
        {"name", "NAME", "The node's name in its replies (default: the host's)", .text = &node->name},
        {"state-dir", "DIR", "Keep budgets there across restarts (default: nowhere)",
         .text = &node->state_dir},
        {"frame-memory", "MB", "For request bodies and decoding (default: 256)", .integer = &frame_megabytes,
         .min = 40, .max = 1 << 20},
        {"power-sensor", "FILE|none", "A RAPL or hwmon file to read (default: look for one)",
         .text = &node->meter.sensor},
        {"sysfs", "DIR", "Where to look for a sensor (default: /sys)", .text = &node->meter.sysfs},
        {"watts-per-core", "W", "What a busy core draws, with no sensor (default: 5)",
         .number = &node->meter.watts_per_core, .min = 0.01, .max = 1000},
        {0},
    };
    const CommonOptions common = options_parse(command, options, argc, argv);
    node->threads = options_threads(&common);
    node->frame_bytes = (size_t)frame_megabytes * 1000000;

    const OfframpStatus status = serve(&service, &common);
    if (service.node)
        node_drain(service.node);
    api_wait_for_slow_calls();
    grpc_server_stop(service.grpc);
    http_server_stop(service.http);
    node_close(service.node);
    pipeline_model_close(service.model);
    return status;
}

const Command serve_command = {"serve", NULL,
                               "Run a node that answers over HTTP and gRPC, within its budgets", run};
