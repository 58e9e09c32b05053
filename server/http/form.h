// The parts of a multipart/form-data body.
#ifndef OFFRAMP_SERVER_HTTP_FORM_H
#define OFFRAMP_SERVER_HTTP_FORM_H

#include "server/http/exchange.h"

enum { FORM_MAX_PARTS = 32 };

typedef struct {
    const char *name;
    bool is_file;
    char *data; // Followed by a NUL.
    size_t size;
} FormPart;

typedef struct {
    FormPart parts[FORM_MAX_PARTS];
    int count;
} Form;

bool exchange_has_form(const Exchange *exchange);

// The parts take the place of the exchange's body, so an image needs no second copy.
OfframpStatus exchange_read_form(Exchange *exchange, Form *form);

#endif
