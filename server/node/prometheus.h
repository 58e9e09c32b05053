// Prometheus's text format.
#ifndef OFFRAMP_SERVER_NODE_PROMETHEUS_H
#define OFFRAMP_SERVER_NODE_PROMETHEUS_H

#include <stdio.h>

typedef struct {
    FILE *to;
    const char *name;
} Family;

static inline Family family(FILE *to, const char *name, const char *type, const char *help) {
    fprintf(to, "# HELP offramp_%s %s\n# TYPE offramp_%s %s\n", name, help, name, type);
    return (Family){to, name};
}

static inline void sample(Family of, double value) {
    fprintf(of.to, "offramp_%s %.15g\n", of.name, value);
}

static inline void labelled(Family of, const char *label, const char *text, double value) {
    fprintf(of.to, "offramp_%s{%s=\"", of.name, label);
    for (const char *c = text; *c; c++)
        fprintf(of.to, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    fprintf(of.to, "\"} %.15g\n", value);
}

#endif
