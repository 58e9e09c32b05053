// Bytes as hexadecimal digits.
#ifndef OFFRAMP_BASE_ESCAPES_H
#define OFFRAMP_BASE_ESCAPES_H

#include <stdbool.h>
#include <stddef.h>

// Writes two digits for each byte and then a NUL, and gives the place of that.
char *hex_write(const unsigned char *bytes, size_t size, char *text);

// Undoes a URL's %XX in place. Any other % stays. False if one stood for a NUL, which cuts the text short.
bool percent_decode(char *text);

#endif
