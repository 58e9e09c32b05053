// From an exit's outputs to detections. Scores are tested as logits, before any exponential, and boxes are
// computed only where a score has passed. Neither changes the result.
#include <stdlib.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/heads/boxes.h"
#include "engine/heads/candidates.h"

enum { DEFAULT_MAX_DETECTIONS = 300 };
// A dropped box votes if it has this share of the kept one's score. A share, and not a fixed score, makes a
// box the same at every threshold.
#define VOTING_SHARE 0.3F

// A level at the current frame's size. A candidate's id counts classes, anchors, cells and then levels.
typedef struct {
    const Level *level;
    int width, height;
    uint32_t first_id;
} Grid;

typedef struct {
    Box box;
    int previous; // The detection of the same class before it, or -1.
    Ballot ballot;
} Kept;

struct HeadDecoder {
    const Head *head;
    Runner *runner;
    HeadKind kind; // Of the exit at hand, as is the suppression.
    Suppression suppression;
    Grid grids[HEAD_MAX_LEVELS];
    int grid_count;
    uint8_t *cells;
    size_t cell_capacity;
    Candidates candidates;
    OfframpDetection detections[CANDIDATES_MAX];
    Kept kept[CANDIDATES_MAX];
    int last_kept[]; // For each class.
};

HeadDecoder *head_decoder_create(const Head *head) {
    HeadDecoder *decoder = calloc(1, sizeof *decoder + (size_t)head->class_count * sizeof(int));
    if (decoder)
        decoder->head = head;
    return decoder;
}

void head_decoder_free(HeadDecoder *decoder) {
    if (decoder)
        free(decoder->cells);
    free(decoder);
}

// A logit below which the sigmoid surely misses `score`, rounding and all.
static float logit_floor(float score) {
    const float safe = MIN(score, 1) * 0.9999F;
    return safe > 0 ? logf(safe / (1 - safe)) : -INFINITY;
}

static const float *numbers_at(const OfframpMap *map, Channels channels, int x, int y, int anchor) {
    return map->data + y * map->row_stride + x * map->cell_stride + channels.first + anchor * channels.step;
}

// A loop of fixed length, which the compiler turns into vector instructions.
static float largest_of(const float *numbers, int count) {
    enum { LANES = 8 };
    float lanes[LANES], largest = -INFINITY;
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = -INFINITY;
    int i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = MAX(numbers[i + lane], lanes[lane]);
    for (; i < count; i++)
        largest = MAX(numbers[i], largest);
    for (int lane = 0; lane < LANES; lane++)
        largest = MAX(lanes[lane], largest);
    return largest;
}

// Adds the classes whose sigmoid, times `gain`, reaches the floor.
static void add_sigmoids(Candidates *candidates, const float *logits, int count, float gain,
                         uint32_t first_id) {
    const float floor = logit_floor(candidates->floor / gain);
    for (int i = 0; i < count; i++)
        if (logits[i] >= floor)
            candidates_add(candidates, gain * sigmoid(logits[i]), first_id + (uint32_t)i);
}

// Adds the classes from `first` on. `margin` is the floor's logarithm: a class's share is at most its ratio
// to the largest, so most sites are ruled out with no exponential.
static void add_softmax(Candidates *candidates, const float *logits, int first, int count, float margin,
                        uint32_t first_id) {
    const float best = largest_of(logits + first, count - first), largest = MAX(best, logits[0]);
    if (!(best - largest >= margin))
        return;
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += expf(logits[i] - largest);
    const float floor = largest + logf(sum * candidates->floor * 0.999F);
    for (int i = first; i < count; i++)
        if (logits[i] >= floor)
            candidates_add(candidates, expf(logits[i] - largest) / sum, first_id + (uint32_t)(i - first));
}

static float softmax_margin(const Candidates *candidates) {
    return logf(candidates->floor * 0.999F);
}

// Marks the cells that may hold a candidate, and computes their classes if those are lazy.
static bool mark_cells(HeadDecoder *decoder, const Grid *grid, float floor) {
    const Level *level = grid->level;
    if (level->anchor_count > 1 || decoder->kind == HEAD_PRIORS) {
        memset(decoder->cells, 1, (size_t)grid->width * (size_t)grid->height);
        return true;
    }
    const Channels gate = level->objectness.count ? level->objectness : level->scores;
    if (!runner_mark_cells(decoder->runner, gate.output, gate.first, gate.count, floor, decoder->cells))
        return false;
    if (decoder->head->outputs[level->scores.output].is_lazy)
        runner_compute_cells(decoder->runner, level->scores.output, decoder->cells);
    return true;
}

static void add_best_sigmoid(Candidates *candidates, const float *logits, int count, float gain,
                             uint32_t first_id) {
    int best = 0;
    for (int i = 1; i < count; i++)
        best = logits[i] > logits[best] ? i : best;
    candidates_add(candidates, gain * sigmoid(logits[best]), first_id + (uint32_t)best);
}

static void collect(HeadDecoder *decoder, const Grid *grid) {
    const Level *level = grid->level;
    Candidates *candidates = &decoder->candidates;
    const float floor = logit_floor(candidates->floor), margin = softmax_margin(candidates);
    if (!mark_cells(decoder, grid, floor))
        return;
    const OfframpMap scores = runner_map(decoder->runner, level->scores.output);
    const OfframpMap objects =
        level->objectness.count ? runner_map(decoder->runner, level->objectness.output) : scores;
    const uint8_t *end = decoder->cells + grid->width * grid->height;
    for (const uint8_t *mark = decoder->cells; mark < end; mark++) {
        if (!*mark)
            continue;
        const int cell = (int)(mark - decoder->cells), x = cell % grid->width, y = cell / grid->width;
        for (int anchor = 0; anchor < level->anchor_count; anchor++) {
            const float *logits = numbers_at(&scores, level->scores, x, y, anchor);
            const uint32_t id = grid->first_id + (uint32_t)((cell * level->anchor_count + anchor) *
                                                            decoder->head->class_count);
            const float object =
                level->objectness.count ? *numbers_at(&objects, level->objectness, x, y, anchor) : INFINITY;
            if (decoder->kind == HEAD_PRIORS)
                add_softmax(candidates, logits, 1, level->scores.count, margin, id);
            else if (object >= floor && decoder->suppression.has_one_class)
                add_best_sigmoid(candidates, logits, level->scores.count, sigmoid(object), id);
            else if (object >= floor)
                add_sigmoids(candidates, logits, level->scores.count, sigmoid(object), id);
        }
    }
}

static void compute_boxes(HeadDecoder *decoder, const Grid *grid) {
    const uint32_t cell_count = (uint32_t)(grid->width * grid->height);
    const uint32_t ids_per_cell = (uint32_t)(grid->level->anchor_count * decoder->head->class_count);
    bool has_any = false;
    memset(decoder->cells, 0, cell_count);
    for (int i = 0; i < decoder->candidates.count; i++) {
        const uint32_t id = candidate_id(decoder->candidates.items[i]) - grid->first_id;
        if (id >= cell_count * ids_per_cell)
            continue;
        decoder->cells[id / ids_per_cell] = 1;
        has_any = true;
    }
    if (has_any)
        runner_compute_cells(decoder->runner, grid->level->boxes.output, decoder->cells);
}

static Box box_of(const HeadDecoder *decoder, uint32_t id) {
    const Grid *grid = &decoder->grids[decoder->grid_count - 1];
    while (grid->first_id > id)
        grid--;
    const Level *level = grid->level;
    const int index = (int)((id - grid->first_id) / (uint32_t)decoder->head->class_count);
    const int cell = index / level->anchor_count;
    const Site site = {cell % grid->width, cell / grid->width, index % level->anchor_count, index};
    const OfframpMap map = runner_map(decoder->runner, level->boxes.output);
    return box_decode(decoder->head, decoder->kind, level, site,
                      numbers_at(&map, level->boxes, site.x, site.y, site.anchor));
}

// Of the kept boxes from `last` back, one that overlaps `box`, or -1. Where boxes vote, it is the best such.
static int find_rival(const HeadDecoder *decoder, int last, Box box) {
    const Suppression rules = decoder->suppression;
    int rival = -1;
    for (int i = rules.iou < 1 ? last : -1; i >= 0 && (rival < 0 || rules.votes);
         i = decoder->kept[i].previous)
        rival = boxes_overlap(box, decoder->kept[i].box, rules.iou) ? i : rival;
    return rival;
}

// Takes the best candidates, but none that overlaps a better one of its class.
static int suppress(HeadDecoder *decoder, const FrameView *view, float min_score, int limit) {
    const Head *head = decoder->head;
    const Suppression rules = decoder->suppression;
    const Box whole = {view->left, view->top, view->left + view->width, view->top + view->height};
    OfframpDetection *detections = decoder->detections;
    memset(decoder->last_kept, -1, (size_t)head->class_count * sizeof(int));
    candidates_order(&decoder->candidates);
    int count = 0;
    while (decoder->candidates.count > 0) {
        const Candidate candidate = candidates_take_best(&decoder->candidates);
        const float score = candidate_score(candidate);
        const bool may_keep = count < limit && score >= min_score;
        if (!may_keep && !(rules.votes && count > 0 && score >= VOTING_SHARE * detections[count - 1].score))
            break;
        const int class_id = (int)(candidate_id(candidate) % (uint32_t)head->class_count);
        Box box = decoder->grid_count ? box_of(decoder, candidate_id(candidate)) : whole;
        if (rules.clips_first)
            box = box_intersection(box, whole);
        int *last_rival = &decoder->last_kept[rules.crosses_classes ? 0 : class_id];
        const int rival = find_rival(decoder, *last_rival, box);
        if (rival >= 0 && rules.votes && score >= VOTING_SHARE * detections[rival].score)
            ballot_add(&decoder->kept[rival].ballot, box, score / detections[rival].score);
        if (rival >= 0 || !may_keep || !box_to_frame(box, view, &detections[count]))
            continue;
        detections[count].score = score;
        detections[count].class_id = class_id;
        decoder->kept[count] = (Kept){box, *last_rival, {box, 1}};
        *last_rival = count++;
    }
    for (int i = 0; rules.votes && i < count; i++) {
        OfframpDetection voted = detections[i];
        if (box_to_frame(decoder->kept[i].ballot.mean, view, &voted))
            detections[i] = voted;
    }
    return count;
}

static bool fits_grid(const HeadDecoder *decoder, const Grid *grid, Channels channels) {
    if (!channels.count)
        return true;
    const OfframpMap map = runner_map(decoder->runner, channels.output);
    return map.width == grid->width && map.height == grid->height &&
           channels.first + (grid->level->anchor_count - 1) * channels.step + channels.count <= map.channels;
}

// The shapes were checked at the exported size only, and a model is untrusted.
static OfframpStatus lay_out_grids(HeadDecoder *decoder, const HeadExit *exit) {
    uint32_t first_id = 0;
    decoder->grid_count = exit->level_count;
    for (int i = 0; i < exit->level_count; i++) {
        const Level *level = &exit->levels[i];
        const OfframpMap map = runner_map(decoder->runner, level->scores.output);
        const Grid grid = decoder->grids[i] = (Grid){level, map.width, map.height, first_id};
        if (!fits_grid(decoder, &grid, level->scores) || !fits_grid(decoder, &grid, level->boxes) ||
            !fits_grid(decoder, &grid, level->objectness))
            return FAIL(OFFRAMP_INVALID, "the model's scores and boxes do not line up at this size");
        const size_t cell_count = (size_t)map.width * (size_t)map.height;
        first_id += (uint32_t)cell_count * (uint32_t)(level->anchor_count * decoder->head->class_count);
        if (cell_count > decoder->cell_capacity) {
            free(decoder->cells);
            decoder->cells = malloc(cell_count);
            decoder->cell_capacity = decoder->cells ? cell_count : 0;
        }
        if (!decoder->cells)
            return FAIL_NO_MEMORY();
    }
    return OFFRAMP_OK;
}

static void collect_classes(HeadDecoder *decoder, const HeadExit *exit) {
    const Tensor logits = runner_tensor(decoder->runner, exit->logits);
    const int count = (int)MIN(tensor_count(&logits), decoder->head->class_count);
    if (decoder->head->keeps_own_scores)
        for (int i = 0; i < count; i++)
            candidates_add(&decoder->candidates, CLAMP(((const float *)logits.data)[i], 0, 1), (uint32_t)i);
    else if (decoder->kind == HEAD_SIGMOID)
        add_sigmoids(&decoder->candidates, logits.data, count, 1, 0);
    else if (count > 0)
        add_softmax(&decoder->candidates, logits.data, 0, count, -INFINITY, 0);
}

OfframpStatus head_decode(HeadDecoder *decoder, Runner *runner, const OfframpRun *run, const FrameView *view,
                          OfframpDetections *result) {
    const Head *head = decoder->head;
    decoder->runner = runner;
    decoder->kind = head_exit_kind(head, run->exit);
    decoder->suppression = head->suppression;
    if (run->exit < head->added_count)
        decoder->suppression.iou = head->added_iou;
    decoder->candidates.count = 0;
    const float min_score = run->min_score > 0 ? run->min_score : 0;
    decoder->candidates.floor = decoder->suppression.votes ? VOTING_SHARE * min_score : min_score;
    TRY(lay_out_grids(decoder, &head->exits[run->exit]));
    if (head->kind == HEAD_SOFTMAX || head->kind == HEAD_SIGMOID)
        collect_classes(decoder, &head->exits[run->exit]);
    for (int i = 0; i < decoder->grid_count; i++)
        collect(decoder, &decoder->grids[i]);
    candidates_trim(&decoder->candidates);
    for (int i = 0; i < decoder->grid_count; i++)
        if (head->outputs[decoder->grids[i].level->boxes.output].is_lazy)
            compute_boxes(decoder, &decoder->grids[i]);
    const int limit = run->max_detections > 0 ? run->max_detections : DEFAULT_MAX_DETECTIONS;
    *result = (OfframpDetections){decoder->detections, suppress(decoder, view, min_score, limit)};
    return OFFRAMP_OK;
}
