// Publishes the log's results that have objects to an MQTT broker, at least once each, on a thread of its
// own.
#ifndef OFFRAMP_SERVER_MQTT_PUBLISHER_H
#define OFFRAMP_SERVER_MQTT_PUBLISHER_H

#include "server/mqtt/address.h"
#include "server/store/result_log.h"

typedef struct MqttPublisher MqttPublisher;

// It does not wait for the broker, which may be down. With no URL, nothing starts. Stop it even if this
// fails.
OfframpStatus mqtt_publisher_start(const MqttOptions *options, const char *node_name, ResultLog *log,
                                   MqttPublisher **started);
void mqtt_publisher_stop(MqttPublisher *publisher);

// NULL if there is no memory.
ApiMqttStatus *mqtt_publisher_status(MqttPublisher *publisher, Region *region);

#endif
