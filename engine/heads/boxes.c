#include "engine/heads/boxes.h"

#include "base/numbers.h"

// The mean of a softmax over the distances 0, 1, 2 and so on.
static float expected_distance(const float *logits, int bins) {
    float largest = logits[0], sum = 0, moment = 0;
    for (int i = 1; i < bins; i++)
        largest = MAX(largest, logits[i]);
    for (int i = 0; i < bins; i++) {
        const float weight = expf(logits[i] - largest);
        sum += weight;
        moment += weight * (float)i;
    }
    return moment / sum;
}

static Box around(float x, float y, float stride, const float sides[4]) {
    return (Box){(x - sides[0]) * stride, (y - sides[1]) * stride, (x + sides[2]) * stride,
                 (y + sides[3]) * stride};
}

Box box_decode(const Head *head, HeadKind kind, const Level *level, Site site, const float *numbers) {
    const float stride = (float)level->stride;
    float sides[4];
    if (kind == HEAD_LTRB) {
        for (int i = 0; i < 4; i++)
            sides[i] = MAX(numbers[i], 0);
        return around((float)site.x + 0.5F, (float)site.y + 0.5F, stride, sides);
    }
    if (kind == HEAD_DISTANCES) {
        for (int i = 0; i < 4; i++)
            sides[i] = head->bins > 1 ? expected_distance(numbers + i * head->bins, head->bins) : numbers[i];
        return around((float)site.x + head->cell_center, (float)site.y + head->cell_center, stride, sides);
    }
    float center[2], half[2];
    for (int axis = 0; axis < 2; axis++) {
        const float cell = (float)(axis ? site.y : site.x), shift = numbers[axis], growth = numbers[2 + axis];
        if (kind == HEAD_OFFSETS) {
            center[axis] = (cell + shift) * stride;
            half[axis] = expf(growth) * stride / 2;
        } else if (kind == HEAD_ANCHORS) {
            const float root = sigmoid(growth);
            center[axis] = (cell + 2 * sigmoid(shift) - 0.5F) * stride;
            half[axis] = 2 * root * root * level->anchors[2 * site.anchor + axis];
        } else {
            const float *prior = level->priors ? level->priors + 4 * (ptrdiff_t)site.index : NULL;
            const float middle = prior ? prior[axis] : (cell + 0.5F) * level->cell_sides[axis];
            const float side = prior ? prior[2 + axis] : level->anchors[2 * site.anchor + axis];
            center[axis] = middle + shift * head->prior_factors[axis] * side;
            half[axis] = expf(growth * head->prior_factors[2 + axis]) * side / 2;
        }
    }
    return (Box){center[0] - half[0], center[1] - half[1], center[0] + half[0], center[1] + half[1]};
}

static float area(Box box) {
    return MAX(box.right - box.left, 0) * MAX(box.bottom - box.top, 0);
}

Box box_intersection(Box a, Box b) {
    return (Box){MAX(a.left, b.left), MAX(a.top, b.top), MIN(a.right, b.right), MIN(a.bottom, b.bottom)};
}

bool boxes_overlap(Box a, Box b, float iou) {
    const float shared = area(box_intersection(a, b));
    return shared > iou * (area(a) + area(b) - shared);
}

// NaN becomes 0.
static float to_frame(float position, float start, float length, int frame_length) {
    const float share = (position - start) / length;
    return share > 0 ? MIN(share, 1) * (float)frame_length : 0;
}

bool box_to_frame(Box box, const FrameView *view, OfframpDetection *detection) {
    detection->x_min = to_frame(box.left, view->left, view->width, view->frame_width);
    detection->x_max = to_frame(box.right, view->left, view->width, view->frame_width);
    detection->y_min = to_frame(box.top, view->top, view->height, view->frame_height);
    detection->y_max = to_frame(box.bottom, view->top, view->height, view->frame_height);
    return detection->x_max > detection->x_min && detection->y_max > detection->y_min;
}

void ballot_add(Ballot *ballot, Box box, float score) {
    if (!(score > 0))
        return;
    ballot->weight += score * score;
    const float share = score * score / ballot->weight;
    Box *mean = &ballot->mean;
    mean->left += share * (box.left - mean->left);
    mean->top += share * (box.top - mean->top);
    mean->right += share * (box.right - mean->right);
    mean->bottom += share * (box.bottom - mean->bottom);
}
