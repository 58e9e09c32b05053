#include "server/http/result_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"

static bool write_json_line(FILE *to, const ApiResultEvent *event) {
    char *text = message_to_text(&event->result->base);
    if (!text)
        return false;
    fprintf(to, "%s\n", text);
    free(text);
    return true;
}

// An event with no data moves a client's place and is not passed on to its handlers.
static bool write_event(FILE *to, const ApiResultEvent *event) {
    fprintf(to, "id: %s\n", event->cursor);
    if (event->has_missed)
        fprintf(to, "event: gap\ndata: {\"missed\":%" PRId64 "}\n", event->missed);
    if (event->result && (fputs("data: ", to) < 0 || !write_json_line(to, event)))
        return false;
    return fputc('\n', to) != EOF;
}

static bool begins_formula(const char *text) {
    text += strspn(text, " ");
    return *text && strchr("=+-@\t\r\n", *text);
}

// A spreadsheet runs a cell that looks like a formula even if it is quoted, unless an apostrophe comes first.
// One that splits on semicolons or tabs ignores our quotes, so a cell may also begin after any of those.
static void write_text(FILE *to, const char *text) {
    fputs(",\"", to);
    for (const char *c = text; c && *c; c++) {
        const bool may_begin_cell = c == text || strchr(";\t\r\n", c[-1]);
        if (may_begin_cell && *c != '\n' && begins_formula(c + strspn(c, "\"")))
            fputc('\'', to);
        if (*c == '"')
            fputc('"', to);
        fputc(*c, to);
    }
    fputc('"', to);
}

static void write_row(FILE *to, const ApiResult *result, const ApiDetection *detection) {
    fprintf(to, "%" PRId64 ",%s", result->id, result->received_at);
    write_text(to, result->node);
    write_text(to, result->source);
    write_text(to, result->model);
    write_text(to, result->frame_id);
    write_text(to, result->captured_at);
    fprintf(to, ",%d,%d", result->width, result->height);
    write_text(to, result->path);
    fprintf(to, ",%s,%g,%g,%g", result->reason, result->cost->ms, result->cost->gmacs, result->cost->joules);
    if (!detection) {
        fputs(",,,,,,,\r\n", to);
        return;
    }
    write_text(to, detection->label);
    const ApiBox *box = detection->box;
    fprintf(to, ",%d,%g,%g,%g,%g,%g\r\n", detection->class_id, detection->score, box->x_min, box->y_min,
            box->x_max, box->y_max);
}

static bool write_rows(FILE *to, const ApiResultEvent *event) {
    const ApiResult *result = event->result;
    for (size_t i = 0; i < result->n_detections; i++)
        write_row(to, result, result->detections[i]);
    if (result->n_detections == 0)
        write_row(to, result, NULL);
    return !ferror(to);
}

const ResultFormat events_format = {"text/event-stream", NULL, "", write_event};
const ResultFormat json_lines_format = {"application/x-ndjson", "results.jsonl", "", write_json_line};
const ResultFormat csv_format = {
    "text/csv; charset=utf-8", "results.csv",
    "id,received_at,node,source,model,frame_id,captured_at,width,height,path,reason,"
    "ms,gmacs,joules,label,class_id,score,x_min,y_min,x_max,y_max\r\n",
    write_rows};
