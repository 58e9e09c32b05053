// The part of a graph after its last convolutions, and the families that can be told from it.
#ifndef OFFRAMP_ENGINE_HEADS_TAIL_H
#define OFFRAMP_ENGINE_HEADS_TAIL_H

#include "engine/graph/infer.h"
#include "engine/heads/outputs.h"

enum { TAIL_MAX_MAPS = 3 };

// The last convolutions' outputs that have one height and width, in the order that the tail reads them.
typedef struct {
    Value *maps[TAIL_MAX_MAPS];
    int count;
} MapGroup;

typedef struct {
    Graph *graph;
    Region scratch;
    MapGroup groups[HEAD_MAX_LEVELS];
    int group_count;    // 0 if the maps are too many, or their shapes unknown.
    int maps_per_group; // 0 unless all groups have equally many.
    Value **maps;
    int map_count;
    Inference known; // Has the data of constants, and of values that follow from shapes.
    bool *marks;
} Tail;

// The maps are those behind the outputs from `first_output` on.
OfframpStatus tail_open(Graph *graph, int first_output, Tail *tail);
void tail_close(Tail *tail);

// Computes what can be computed in the graph if each map i holds `data[i]`, which may be NULL.
OfframpStatus tail_evaluate(Tail *tail, Value *const *maps, float *const *data, int count,
                            Inference *inference);

// The first node of a type that reads `from`, at any distance. NULL if there is none.
const Node *tail_find(const Tail *tail, const Value *from, const char *op_type);

// The same, with only nodes that move numbers in between.
const Node *tail_find_next(const Tail *tail, const Value *from, const char *op_type);

// Whether the numbers of `from` leave the graph as they are.
bool tail_exposes(const Tail *tail, const Value *from);

// The node that computed a value's numbers, before any that only moved them. NULL for an input.
const Node *value_origin(const Value *value);

// A node's input, if its data is known and not empty. `node` may be NULL.
const Tensor *tail_known_input(const Tail *tail, const Node *node, int index);

// The same for whichever of a node's first two inputs is known.
const Tensor *tail_known_operand(const Tail *tail, const Node *node);

// Each fills in the head if the tail is its family's. Those that cannot fail tell by their result.
bool recognize_yolov8(const Tail *tail, Head *head);
bool recognize_yolox(const Tail *tail, Head *head);
bool recognize_nanodet(const Tail *tail, Head *head);
OfframpStatus recognize_yolov5(const Tail *tail, Head *head);
OfframpStatus recognize_ssd(Tail *tail, Head *head);

#endif
