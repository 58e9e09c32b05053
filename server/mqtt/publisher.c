// The log is the queue. Each connection splits what is unsent into a backlog and what comes from then on, and
// a batch of the backlog goes only when nothing live waits.
#include "server/mqtt/publisher.h"

#include <errno.h>
#include <mosquitto.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/numbers.h"
#include "proto/json.h"

// A batch is as many messages as libmosquitto lets be unacknowledged.
enum { BATCH = 20, MOST_UNSTORED = 200, AT_LEAST_ONCE = 1, KEEPALIVE_SECONDS = 15 };
enum { TICK_MS = 1000, FIRST_RETRY_MS = 250, LONGEST_RETRY_MS = 4000, LAST_BATCH_MS = 1000 };

typedef struct {
    char *source, *json;
} Unstored;

struct MqttPublisher {
    Region region;
    MqttAddress address;
    ResultLog *log;
    ResultFollower follower;
    int alarm; // An eventfd.
    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping;

    // Only its thread uses these. The backlog is the ids after `backlog_id` through `backlog_end`.
    struct mosquitto *client;
    int64_t backlog_id, backlog_end, live_id;
    int64_t saved_id;
    double saved_at, give_up_at;
    int refusal; // From the broker's CONNACK, or -1 until that has come.
    int unacknowledged;

    pthread_mutex_t lock;
    Unstored unstored[MOST_UNSTORED]; // A full disk must not silence an alarm.
    int unstored_count;
    bool is_connected;
    int64_t published, missed, sent_id;
    char failure[200];
};

// ---- On the log's thread

static void wake(void *context) {
    eventfd_write(((MqttPublisher *)context)->alarm, 1);
}

static void free_unstored(Unstored *message) {
    free(message->source);
    free(message->json);
}

static void take_unstored(void *context, const ApiResult *result) {
    MqttPublisher *publisher = context;
    if (result->n_detections == 0)
        return;
    Unstored message = {strdup(result->source), message_to_text(&result->base)};
    pthread_mutex_lock(&publisher->lock);
    if (message.source && message.json && publisher->is_connected &&
        publisher->unstored_count < MOST_UNSTORED)
        publisher->unstored[publisher->unstored_count++] = message;
    else
        free_unstored(&message);
    pthread_mutex_unlock(&publisher->lock);
}

// ---- The connection

static OfframpStatus check(int code) {
    if (code == MOSQ_ERR_SUCCESS)
        return OFFRAMP_OK;
    if (code == MOSQ_ERR_KEEPALIVE)
        return FAIL(OFFRAMP_SYSTEM, "the broker does not answer");
    if (code == MOSQ_ERR_TLS || (code == MOSQ_ERR_ERRNO && errno == EPROTO))
        return FAIL(OFFRAMP_SYSTEM, "TLS failed; the broker's certificate must be for its name, and from an "
                                    "authority that this system or SSL_CERT_FILE lists");
    return FAIL(OFFRAMP_SYSTEM, "%s", mosquitto_strerror(code));
}

static void on_connect(struct mosquitto *client, void *context, int refusal) {
    (void)client;
    ((MqttPublisher *)context)->refusal = refusal;
}

static void on_acknowledgement(struct mosquitto *client, void *context, int message_id) {
    (void)client, (void)message_id;
    ((MqttPublisher *)context)->unacknowledged--;
}

// Waits for the broker, the log or a tick, and does what the connection then needs.
static OfframpStatus serve_connection(MqttPublisher *publisher) {
    struct mosquitto *client = publisher->client;
    if (atomic_load(&publisher->is_stopping))
        publisher->give_up_at = fmin(publisher->give_up_at, clock_ms() + LAST_BATCH_MS);
    if (clock_ms() >= publisher->give_up_at)
        return FAIL(OFFRAMP_CANCELLED, "the node is stopping");
    struct pollfd waits[] = {
        {mosquitto_socket(client), POLLIN | (mosquitto_want_write(client) ? POLLOUT : 0), 0},
        {publisher->alarm, POLLIN, 0}};
    poll(waits, COUNT_OF(waits), TICK_MS);
    if (waits[1].revents)
        eventfd_read(publisher->alarm, &(eventfd_t){0});
    TRY(check(mosquitto_loop_read(client, 1)));
    TRY(check(mosquitto_loop_write(client, 1)));
    return check(mosquitto_loop_misc(client));
}

// A new client each time, because an old one would first send again what it had in flight.
static OfframpStatus open_connection(MqttPublisher *publisher) {
    const MqttAddress *address = &publisher->address;
    // A broker may refuse an empty id, and must take one of up to 23 letters and digits.
    char id[24];
    snprintf(id, sizeof id, "offramp%08x%08x", arc4random(), arc4random());
    struct mosquitto *client = publisher->client = mosquitto_new(id, true, publisher);
    if (!client)
        return FAIL_NO_MEMORY();
    publisher->refusal = -1;
    publisher->unacknowledged = 0;
    mosquitto_connect_callback_set(client, on_connect);
    mosquitto_publish_callback_set(client, on_acknowledgement);
    TRY(check(mosquitto_username_pw_set(client, address->user, address->password)));
    TRY(check(mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1)));
    if (address->uses_tls)
        TRY(check(mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, 1)));
    // Only the blocking call tries each of a host's addresses. It can take minutes, so a stop cancels it.
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    const int code = mosquitto_connect(client, address->host, address->port, KEEPALIVE_SECONDS);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    OfframpStatus status = check(code);
    while (status == OFFRAMP_OK && publisher->refusal < 0)
        status = serve_connection(publisher);
    return publisher->refusal > 0 ? FAIL(OFFRAMP_SYSTEM, "%s", mosquitto_connack_string(publisher->refusal))
                                  : status;
}

// ---- Sending

static bool has_backlog(const MqttPublisher *publisher) {
    return publisher->backlog_id < publisher->backlog_end;
}

// Every result up to this one has been dealt with.
static int64_t sent_id(const MqttPublisher *publisher) {
    return has_backlog(publisher) ? publisher->backlog_id : publisher->live_id;
}

// If this fails, the disk is full, and a restart sends some results again.
static void save_place(MqttPublisher *publisher) {
    publisher->saved_at = clock_ms();
    const int64_t id = sent_id(publisher);
    if (id != publisher->saved_id && result_log_set_bookmark(publisher->log, id) == OFFRAMP_OK)
        publisher->saved_id = id;
}

static OfframpStatus publish(MqttPublisher *publisher, const char *source, const char *json, Region *region) {
    const char *topic = mqtt_topic_join(publisher->address.topic, source, region);
    if (!topic || !json)
        return FAIL_NO_MEMORY();
    publisher->unacknowledged++;
    return check(
        mosquitto_publish(publisher->client, NULL, topic, (int)strlen(json), json, AT_LEAST_ONCE, false));
}

static OfframpStatus publish_unstored(MqttPublisher *publisher, Region *region) {
    Unstored messages[MOST_UNSTORED];
    pthread_mutex_lock(&publisher->lock);
    const int count = publisher->unstored_count;
    memcpy(messages, publisher->unstored, (size_t)count * sizeof *messages);
    publisher->unstored_count = 0;
    pthread_mutex_unlock(&publisher->lock);
    OfframpStatus status = OFFRAMP_OK;
    for (Unstored *message = messages; message < messages + count; message++) {
        if (status == OFFRAMP_OK)
            status = publish(publisher, message->source, message->json, region);
        free_unstored(message);
    }
    return status;
}

static OfframpStatus publish_page(MqttPublisher *publisher, int64_t after_id, int64_t through_id,
                                  Region *region, ResultPage *page) {
    ResultQuery query = {ANY_RESULT, after_id, through_id, BATCH};
    query.filter.with_objects = true;
    TRY(result_search(result_log_searcher(publisher->log, LANE_PAGES), &query, region, page));
    for (int i = 0; i < page->count; i++) {
        char *json = message_to_text(&page->results[i]->base);
        const OfframpStatus status = publish(publisher, page->results[i]->source, json, region);
        free(json);
        TRY(status);
    }
    return OFFRAMP_OK;
}

// Sends one batch and waits until the broker has it. With nothing to send, it waits for news.
static OfframpStatus send_batch(MqttPublisher *publisher, Region *region) {
    const int64_t last_id = result_log_extent(publisher->log).last_id;
    const bool is_live = publisher->live_id < last_id;
    int64_t *place = is_live ? &publisher->live_id : &publisher->backlog_id;
    ResultPage page = {.next_id = *place};
    TRY(publish_unstored(publisher, region));
    if (is_live || has_backlog(publisher))
        TRY(publish_page(publisher, *place, is_live ? last_id : publisher->backlog_end, region, &page));
    else if (publisher->unacknowledged == 0)
        return serve_connection(publisher);
    const int count = publisher->unacknowledged;
    while (publisher->unacknowledged > 0)
        TRY(serve_connection(publisher));
    *place = page.next_id;
    pthread_mutex_lock(&publisher->lock);
    publisher->published += count;
    publisher->missed += page.missed;
    publisher->sent_id = sent_id(publisher);
    pthread_mutex_unlock(&publisher->lock);
    return OFFRAMP_OK;
}

// It logs only a change.
static void set_state(MqttPublisher *publisher, const char *failure) {
    pthread_mutex_lock(&publisher->lock);
    const bool is_news = !*failure || strcmp(failure, publisher->failure) != 0;
    publisher->is_connected = !*failure;
    snprintf(publisher->failure, sizeof publisher->failure, "%s", failure);
    pthread_mutex_unlock(&publisher->lock);
    if (is_news && *failure)
        LOG_WARNING("results wait for the broker at %s: %s", publisher->address.shown, failure);
    else if (is_news)
        LOG_INFO("publishing results to %s under %s", publisher->address.shown, publisher->address.topic);
}

static OfframpStatus send_until_failure(MqttPublisher *publisher) {
    TRY(open_connection(publisher));
    publisher->backlog_id = sent_id(publisher);
    publisher->backlog_end = publisher->live_id = result_log_extent(publisher->log).last_id;
    set_state(publisher, "");
    // A stop waits for what is live, and leaves the backlog to the next start.
    while (!atomic_load(&publisher->is_stopping) ||
           publisher->live_id < result_log_extent(publisher->log).last_id) {
        Region region = {0};
        const OfframpStatus status = send_batch(publisher, &region);
        region_free(&region);
        TRY(status);
        if (clock_ms() - publisher->saved_at >= TICK_MS)
            save_place(publisher);
    }
    return check(mosquitto_disconnect(publisher->client));
}

static void pause_for(MqttPublisher *publisher, double ms) {
    const double end = clock_ms() + ms;
    while (!atomic_load(&publisher->is_stopping) && clock_ms() < end)
        if (poll(&(struct pollfd){publisher->alarm, POLLIN, 0}, 1, (int)(end - clock_ms()) + 1) == 1)
            eventfd_read(publisher->alarm, &(eventfd_t){0});
}

static void *run(void *argument) {
    MqttPublisher *publisher = argument;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_setname_np(pthread_self(), "mqtt");
    for (double retry_ms = FIRST_RETRY_MS; !atomic_load(&publisher->is_stopping);) {
        const double began_at = clock_ms();
        if (send_until_failure(publisher) != OFFRAMP_OK && !atomic_load(&publisher->is_stopping))
            set_state(publisher, offramp_error());
        mosquitto_destroy(publisher->client);
        publisher->client = NULL;
        save_place(publisher);
        retry_ms = clock_ms() - began_at > LONGEST_RETRY_MS ? FIRST_RETRY_MS : retry_ms;
        pause_for(publisher, retry_ms);
        retry_ms = fmin(retry_ms * 2, LONGEST_RETRY_MS);
    }
    return NULL;
}

// ---- Other threads

OfframpStatus mqtt_publisher_start(const MqttOptions *options, const char *node_name, ResultLog *log,
                                   MqttPublisher **started) {
    if (!options->url && (options->topic || options->password_file))
        return FAIL(OFFRAMP_INVALID, "--mqtt-topic and --mqtt-password-file need a broker, from --mqtt");
    if (!options->url)
        return OFFRAMP_OK;
    MqttPublisher *publisher = *started = malloc(sizeof *publisher);
    if (!publisher)
        return FAIL_NO_MEMORY();
    *publisher =
        (MqttPublisher){.log = log,
                        .follower = {.wake = wake, .take_unstored = take_unstored, .context = publisher},
                        .alarm = eventfd(0, EFD_CLOEXEC),
                        .saved_id = -1,
                        .give_up_at = INFINITY,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    if (publisher->alarm < 0)
        return FAIL(OFFRAMP_SYSTEM, "cannot start publishing: %m");
    mosquitto_lib_init();
    TRY(mqtt_address_read(options, node_name, &publisher->region, &publisher->address));
    TRY(result_log_bookmark(log, &publisher->live_id));
    publisher->sent_id = publisher->live_id;
    save_place(publisher);
    TRY(result_log_follow(log, &publisher->follower));
    publisher->has_thread = pthread_create(&publisher->thread, NULL, run, publisher) == 0;
    if (publisher->has_thread)
        return OFFRAMP_OK;
    result_log_unfollow(log, &publisher->follower);
    return FAIL(OFFRAMP_SYSTEM, "cannot start the thread that publishes");
}

void mqtt_publisher_stop(MqttPublisher *publisher) {
    if (!publisher)
        return;
    if (publisher->has_thread) {
        result_log_unfollow(publisher->log, &publisher->follower);
        atomic_store(&publisher->is_stopping, true);
        wake(publisher);
        pthread_cancel(publisher->thread);
        pthread_join(publisher->thread, NULL);
    }
    mosquitto_destroy(publisher->client);
    if (publisher->alarm >= 0) {
        mosquitto_lib_cleanup();
        close(publisher->alarm);
    }
    for (int i = 0; i < publisher->unstored_count; i++)
        free_unstored(&publisher->unstored[i]);
    region_free(&publisher->region);
    free(publisher);
}

ApiMqttStatus *mqtt_publisher_status(MqttPublisher *publisher, Region *region) {
    ApiMqttStatus *status = API_NEW(region, mqtt_status);
    if (!status)
        return NULL;
    status->broker = (char *)publisher->address.shown;
    status->topic = (char *)publisher->address.topic;
    pthread_mutex_lock(&publisher->lock);
    status->connected = publisher->is_connected;
    status->error = *publisher->failure ? region_string(region, publisher->failure) : NULL;
    status->published = publisher->published;
    status->missed = publisher->missed;
    status->sent_through_id = publisher->sent_id;
    pthread_mutex_unlock(&publisher->lock);
    return status;
}
