#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/model.h"
#include "cli/secrets.h"
#include "cli/settings.h"
#include "server/api/call.h"
#include "server/grpc/server.h"
#include "server/http/server.h"
#include "server/streams/streams.h"

// One thread can read the requests of about this many workers.
enum { WORKERS_PER_HTTP_THREAD = 8 };
enum { MOST_HTTP_CONNECTIONS = 2048, MOST_GRPC_CONNECTIONS = 1024 };

static const Section sections[] = {
    {"budget", BUDGET_KIND, API_TYPE(budget), .is_single = true},
    {"models", .kind = MODEL_KIND},
    {"streams", STREAM_KIND, .type = API_TYPE(stream_settings)},
    {"sources", BUDGET_KIND, .type = API_TYPE(budget)},
    {"peers", PEERS_KIND, API_TYPE(peers), .is_single = true, .is_list = true},
    {0},
};

typedef struct {
    const char *address, *grpc_address, *open_detection, *peer_ca_file;
    double drain_seconds; // Negative to go by the probes.
    CommonOptions common;
    Settings settings;
    Secrets secrets;
    Access access;
    Listener listener, grpc_listener; // The second has no address if gRPC is off.
    NodeOptions options;
    Node *node;
    HttpServer *http;
    GrpcServer *grpc;
} Service;

static OfframpStatus open_model(void *context, const char *name, PipelineModel **model) {
    const Service *service = context;
    if (strcmp(name, DEFAULT_MODEL) == 0)
        return cli_open_model(&service->common, NULL, model);
    char *path = settings_path(&service->settings, MODEL_KIND, name);
    const OfframpStatus status = path ? pipeline_model_open(path, NULL, model) : FAIL_NO_MEMORY();
    free(path);
    return status;
}

static OfframpStatus log_start(Node *node, const Listener *listener) {
    Region region = {0};
    ApiStatus *status;
    const OfframpStatus outcome = node_status(node, &region, &status);
    if (outcome == OFFRAMP_OK) {
        for (size_t i = 0; i < status->n_notes; i++)
            LOG_WARNING("%s", status->notes[i]);
        LOG_INFO("energy is %s: %s", status->energy->source, status->energy->covers);
        LOG_INFO("ready at %s://%s (threads: %d, instruction set: %s)", listener->tls ? "https" : "http",
                 listener->address, status->threads, status->isa);
    }
    region_free(&region);
    return outcome;
}

// A second node on a machine must start with only --http, so the default port being taken is no failure.
static OfframpStatus listen_for_grpc(Service *service) {
    const char *address = service->grpc_address, *http_port = strrchr(service->address, ':');
    Listener *listener = &service->grpc_listener;
    char beside[sizeof listener->address];
    snprintf(beside, sizeof beside, "%.*s:%s", (int)(http_port - service->address), service->address,
             strcmp(http_port, ":0") == 0 ? "0" : "8641");
    if (address && strcmp(address, "none") == 0)
        return OFFRAMP_OK;
    if (address)
        return listener_open(address, listener);
    if (listener_open(beside, listener) != OFFRAMP_OK)
        LOG_WARNING("gRPC is off until --grpc names another address: %s", offramp_error());
    return OFFRAMP_OK;
}

// A quarter of the files that may be open are kept for the disk, cameras and peers.
static void share_out_files(Service *service) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    service->listener.most_connections = (int)MIN(files.rlim_max / 2, MOST_HTTP_CONNECTIONS);
    service->grpc_listener.most_connections = (int)MIN(files.rlim_max / 4, MOST_GRPC_CONNECTIONS);
}

static OfframpStatus open_ports(Service *service) {
    TRY(listener_open(service->address, &service->listener));
    TRY(listen_for_grpc(service));
    TRY(secrets_open_tls(&service->secrets, &service->listener.tls));
    service->grpc_listener.tls = service->listener.tls;
    share_out_files(service);
    return OFFRAMP_OK;
}

// One port that others can reach puts keys on both.
static OfframpStatus open_access(Service *service) {
    Access *access = &service->access;
    const bool is_exposed = !service->listener.is_loopback ||
                            (*service->grpc_listener.address && !service->grpc_listener.is_loopback);
    access->requires_keys |= is_exposed || secrets_have_key_file(&service->secrets);
    if (networks_parse(service->open_detection, &access->open_detection) != OFFRAMP_OK)
        return FAIL(OFFRAMP_INVALID, "--open-detection: %s", offramp_error());
    if (is_exposed && !service->listener.tls)
        LOG_WARNING(
            "keys and frames cross the network in plain text, until --tls-cert and --tls-key are set");
    TRY(keys_open(service->options.store, &access->keys));
    service->options.access = access;
    return access->requires_keys
               ? secrets_provide_keys(&service->secrets, access->keys, service->options.state_dir)
               : OFFRAMP_OK;
}

static OfframpStatus start_servers(Service *service) {
    TRY(http_server_start(service->node, &service->listener,
                          DIVIDE_UP(service->options.threads, WORKERS_PER_HTTP_THREAD), &service->http));
    if (*service->grpc_listener.address) {
        TRY(grpc_server_start(service->node, &service->grpc_listener, &service->grpc));
        LOG_INFO("gRPC is at %s", service->grpc_listener.address);
    }
    return log_start(service->node, &service->listener);
}

// A balancer sends frames until its probe has failed. Ctrl-C, or a second signal, does not wait for that.
static void await_stop(Service *service, const sigset_t *stops) {
    int stop;
    sigwait(stops, &stop);
    LOG_INFO("stopping on SIG%s", sigabbrev_np(stop));
    const double probed_ms = node_leave(service->node);
    const double ms = service->drain_seconds < 0 ? probed_ms : service->drain_seconds * 1e3;
    if (stop == SIGINT || ms == 0)
        return;
    LOG_INFO("no longer ready, and serving for %.1f s more", ms * 1e-3);
    const struct timespec wait = timespec_of_ms(ms);
    sigtimedwait(stops, NULL, &wait);
}

static OfframpStatus serve(Service *service) {
    // Blocked before any thread starts, so that only sigwait sees them.
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    // FFmpeg would send cameras' passwords through a proxy that is meant for the internet. For rtsps it has
    // no option against that.
    unsetenv("http_proxy");
    signal(SIGXFSZ, SIG_IGN); // A limit on files' size then acts as a full disk does.

    const char *model = service->common.model;
    TRY(settings_add_path(&service->settings, MODEL_KIND, DEFAULT_MODEL, model ? model : ""));
    TRY(settings_store_open(service->options.state_dir, &service->options.store));
    TRY(settings_hand_over(&service->settings, service->options.store));
    TRY(open_ports(service));
    TRY(open_access(service));
    TRY(streams_create(&service->options.streams));
    if (service->peer_ca_file && access(service->peer_ca_file, R_OK) != 0)
        return FAIL(OFFRAMP_NOT_FOUND, "--peer-ca: cannot read %s: %m", service->peer_ca_file);
    TRY(peers_open(service->options.store, service->peer_ca_file, &service->options.peers));
    TRY(node_open(&service->options, &service->node));
    TRY(streams_start(service->options.streams, service->node));
    TRY(settings_store_keep(service->options.store));
    node_remove_unused_uploads(service->node);
    TRY(start_servers(service));
    await_stop(service, &stops);
    return OFFRAMP_OK;
}

static OfframpStatus run(const Command *command, int argc, char **argv) {
    char host_name[HOST_NAME_MAX + 1] = "";
    gethostname(host_name, sizeof host_name - 1);
    int frame_megabytes = 256, results_megabytes = -1;
    double stall_seconds = 30;
    Service service = {.address = "127.0.0.1:8640",
                       .drain_seconds = -1,
                       .settings = {.sections = sections},
                       .options = {.name = host_name,
                                   .open_model = open_model,
                                   .model_context = &service,
                                   .meter = {.sysfs = "/sys", .watts_per_core = DEFAULT_WATTS_PER_CORE}}};
    NodeOptions *node = &service.options;
    const Option options[] = {
        {"config", "FILE", "Settings in YAML. A flag beats its OFFRAMP_* variable, which beats the file",
         .text = &service.settings.path},
        {"http", "HOST:PORT", "Where to listen; off loopback, keys are needed (default: 127.0.0.1:8640)",
         .text = &service.address},
        {"grpc", "HOST:PORT|none", "The same for gRPC (default: port 8641 of that host)",
         .text = &service.grpc_address},
        {"name", "NAME", "The node's name in its replies (default: the host's)", .text = &node->name},
        {"state-dir", "DIR", "Keep what the API changes there (default: nowhere)", .text = &node->state_dir},
        {"require-keys", NULL, "Ask for keys on loopback too", .flag = &service.access.requires_keys},
        {"admin-key-file", "FILE", "The admin key; it turns keys on (default: make one when needed)",
         .text = &service.secrets.key_files[ROLE_ADMIN]},
        {"read-key-file", "FILE", "A key with the role read, for nodes that must share one",
         .text = &service.secrets.key_files[ROLE_READ]},
        {"detect-key-file", "FILE", "The same with the role detect",
         .text = &service.secrets.key_files[ROLE_DETECT]},
        {"open-detection", "NET,...", "Networks that may detect with no key, such as 192.168.1.0/24",
         .text = &service.open_detection},
        {"hosts", "NAME,...", "The names that a proxy serves this node under", .text = &service.access.hosts},
        {"tls-cert", "FILE", "A certificate and its chain in PEM, for both ports",
         .text = &service.secrets.certificate_file},
        {"tls-key", "FILE", "Its private key", .text = &service.secrets.tls_key_file},
        {"peer-ca", "FILE", "Certificates in PEM to trust for peers (default: the system's)",
         .text = &service.peer_ca_file},
        {"drain-seconds", "S",
         "After SIGTERM, fail /readyz and serve on (default: four of its probes, up to 8)",
         .number = &service.drain_seconds, .max = 3600},
        {"stall-seconds", "S", "Fail /healthz when work is stuck for this long (default: 30)",
         .number = &stall_seconds, .min = 0.1, .max = 86400},
        {"frame-memory", "MB", "For request bodies and decoding (default: 256)", .integer = &frame_megabytes,
         .min = 40, .max = 1 << 20},
        {"results-size", "MB",
         "The results log's limit; 0 stores none (default: 1000, or 50 with no --state-dir)",
         .integer = &results_megabytes, .max = 1 << 24},
        {"mqtt", "URL", "Publish results that have objects to mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT]",
         .text = &node->mqtt.url},
        {"mqtt-password-file", "FILE", "The password of that user", .text = &node->mqtt.password_file},
        {"mqtt-topic", "TOPIC", "Each source is a level under it (default: offramp/NAME)",
         .text = &node->mqtt.topic},
        {"power-sensor", "FILE|none", "A RAPL or hwmon file to read (default: look for one)",
         .text = &node->meter.sensor},
        {"sysfs", "DIR", "Where to look for a sensor (default: /sys)", .text = &node->meter.sysfs},
        {"watts-per-core", "W", "What a busy core draws, with no sensor (default: 5)",
         .number = &node->meter.watts_per_core, .min = 0.01, .max = 1000},
        {0},
    };
    OfframpStatus status =
        options_parse_more(command, options, argc, argv, settings_read, &service.settings, &service.common);
    node->stall_ms = stall_seconds * 1e3;
    node->threads = options_threads(&service.common);
    node->frame_bytes = (size_t)frame_megabytes * 1000000;
    node->results_bytes = (int64_t)results_megabytes * 1000000;

    if (status == OFFRAMP_OK)
        status = serve(&service);
    streams_stop(node->streams);
    if (service.node)
        node_drain(service.node);
    api_wait_for_slow_calls();
    grpc_server_stop(service.grpc);
    http_server_stop(service.http);
    streams_free(node->streams);
    peers_close(node->peers);
    node_close(service.node);
    keys_close(service.access.keys);
    settings_store_close(node->store);
    secrets_close(&service.secrets);
    settings_free(&service.settings);
    return status;
}

const Command serve_command = {"serve", NULL,
                               "Run a node that answers over HTTP and gRPC, within its budgets", run};
