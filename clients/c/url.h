#ifndef OFFRAMP_CLIENTS_C_URL_H
#define OFFRAMP_CLIENTS_C_URL_H

#include <curl/curl.h>

#include "clients/c/client.h"

// A request's whole URL, for curl_url_cleanup. The caller drops it after a failure too.
OfframpStatus url_of_request(const ClientNode *node, const ClientRequest *request, CURLU **url);

#endif
