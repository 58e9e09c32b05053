// Where results are published: a broker and a topic.
#ifndef OFFRAMP_SERVER_MQTT_ADDRESS_H
#define OFFRAMP_SERVER_MQTT_ADDRESS_H

#include <stdbool.h>

#include "base/region.h"
#include "base/status.h"

typedef struct {
    const char *url;           // NULL to publish nothing.
    const char *password_file; // It may be NULL.
    const char *topic;         // NULL for offramp/NODE.
} MqttOptions;

typedef struct {
    bool uses_tls;
    const char *host;
    int port;
    const char *user, *password; // Either may be NULL.
    const char *shown;           // The URL with neither.
    const char *topic;
} MqttAddress;

// No failure repeats any part of the URL, where a password may be in the wrong place.
OfframpStatus mqtt_address_read(const MqttOptions *options, const char *node_name, Region *region,
                                MqttAddress *address);

// Adds a level to a topic. What MQTT would not read as the text of one level is percent-encoded.
char *mqtt_topic_join(const char *topic, const char *level, Region *region);

#endif
