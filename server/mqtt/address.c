#include "server/mqtt/address.h"

#include <ctype.h>
#include <mosquitto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escapes.h"
#include "base/files.h"

enum { PLAIN_PORT = 1883, TLS_PORT = 8883, MOST_PASSWORD_BYTES = 4096, MOST_TOPIC_BYTES = 1024 };

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
#define MALFORMED_URL()                                                                                      \
    FAIL(OFFRAMP_INVALID, "--mqtt must be mqtt://[USER[:PASSWORD]@]HOST[:PORT], or mqtts:// for TLS; "       \
                          "--mqtt-topic sets the topic")

static bool is_topic_text(const char *text) {
    return mosquitto_validate_utf8(text, (int)strlen(text)) == MOSQ_ERR_SUCCESS;
}

char *mqtt_topic_join(const char *topic, const char *level, Region *region) {
    char *joined = REGION_NEW(region, char, strlen(topic) + 3 * strlen(level) + 2);
    if (!joined)
        return NULL;
    // A broker hangs up on control characters and on Unicode's non-characters.
    const bool is_text = is_topic_text(level);
    char *end = joined + sprintf(joined, "%s/", topic);
    for (const unsigned char *c = (const unsigned char *)level; *c; c++)
        end += sprintf(end, strchr("/+#%", *c) || (!is_text && !isprint(*c)) ? "%%%02X" : "%c", *c);
    return joined;
}

static OfframpStatus read_host(char *text, MqttAddress *address) {
    const bool is_ipv6 = *text == '[';
    address->host = text + is_ipv6;
    char *host_end = text + is_ipv6 + strspn(address->host, is_ipv6 ? HOST_CHARACTERS ":%" : HOST_CHARACTERS);
    if (host_end == address->host || (is_ipv6 && *host_end != ']'))
        return MALFORMED_URL();
    char *rest = host_end + is_ipv6;
    long port = address->uses_tls ? TLS_PORT : PLAIN_PORT;
    if (*rest == ':')
        port = strtol(rest + 1, &rest, 10);
    if (port < 1 || port > UINT16_MAX || rest[*rest == '/'])
        return MALFORMED_URL();
    address->port = (int)port;
    *host_end = '\0';
    return OFFRAMP_OK;
}

// The last @ ends the password, so one that holds @, / or # works as it was typed.
static OfframpStatus read_url(const char *url, Region *region, MqttAddress *address) {
    address->uses_tls = strncasecmp(url, "mqtts://", strlen("mqtts://")) == 0;
    const char *scheme = address->uses_tls ? "mqtts://" : "mqtt://";
    if (strncasecmp(url, scheme, strlen(scheme)) != 0)
        return MALFORMED_URL();
    char *rest = region_string(region, url + strlen(scheme));
    char *shown = REGION_NEW(region, char, strlen(url) + 1);
    if (!rest || !shown)
        return FAIL_NO_MEMORY();
    char *at = strrchr(rest, '@');
    if (at) {
        *at = '\0';
        char *user = strsep(&rest, ":");
        if (!percent_decode(user) || (rest && !percent_decode(rest)))
            return MALFORMED_URL();
        address->user = user;
        address->password = rest;
        rest = at + 1;
    }
    sprintf(shown, "%s%s", scheme, rest);
    address->shown = shown;
    return read_host(rest, address);
}

static OfframpStatus read_password(const char *path, Region *region, MqttAddress *address) {
    if (!address->user || address->password)
        return FAIL(OFFRAMP_INVALID, "with --mqtt-password-file, --mqtt must have a user and no password");
    char *line;
    // Its name is left out, since it may be the password itself, given by mistake.
    if (read_text(region, path, &line) != OFFRAMP_OK)
        return FAIL(OFFRAMP_SYSTEM, "cannot read --mqtt-password-file%s", offramp_error() + strlen(path));
    line[strcspn(line, "\r\n")] = '\0';
    if (!*line || strlen(line) > MOST_PASSWORD_BYTES)
        return FAIL(OFFRAMP_INVALID, "the first line of --mqtt-password-file is empty or too long");
    address->password = line;
    return OFFRAMP_OK;
}

static OfframpStatus read_topic(const char *text, Region *region, MqttAddress *address) {
    size_t length = strlen(text);
    length -= length > 0 && text[length - 1] == '/';
    if (length == 0 || length > MOST_TOPIC_BYTES || *text == '$' || strpbrk(text, "+#") ||
        !is_topic_text(text))
        return FAIL(OFFRAMP_INVALID,
                    "--mqtt-topic must have 1 to %d bytes of text, with no + or #, and must "
                    "not begin with $",
                    MOST_TOPIC_BYTES);
    char *topic = region_string(region, text);
    if (topic)
        topic[length] = '\0';
    address->topic = topic;
    return OFFRAMP_OK;
}

OfframpStatus mqtt_address_read(const MqttOptions *options, const char *node_name, Region *region,
                                MqttAddress *address) {
    *address = (MqttAddress){0};
    TRY(read_url(options->url, region, address));
    if (address->user && !is_topic_text(address->user))
        return FAIL(OFFRAMP_INVALID, "the user in --mqtt is not text in UTF-8");
    if (options->password_file)
        TRY(read_password(options->password_file, region, address));
    if (options->topic)
        TRY(read_topic(options->topic, region, address));
    else
        address->topic = mqtt_topic_join("offramp", node_name, region);
    return address->topic ? OFFRAMP_OK : FAIL_NO_MEMORY();
}
