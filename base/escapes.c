#include "base/escapes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

char *hex_write(const unsigned char *bytes, size_t size, char *text) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 15];
    }
    *text = '\0';
    return text;
}

bool percent_decode(char *text) {
    char *end = text;
    for (const char *c = text; *c; c++, end++) {
        const bool is_code = *c == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2]);
        *end = is_code ? (char)strtol((char[]){c[1], c[2], 0}, NULL, 16) : *c;
        c += is_code ? 2 : 0;
    }
    *end = '\0';
    return text + strlen(text) == end;
}
