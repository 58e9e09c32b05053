#include "engine/vision/draw.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum { GLYPH_WIDTH = 5, GLYPH_HEIGHT = 6, GLYPH_STEP = GLYPH_WIDTH + 1, TAG_BYTES = 64 };
enum { PIXELS_PER_DOT = 400 }; // Of the long side, so that tags look the same on every size of image.

// clang-format off
static const struct {
    const char *letters, *rows[GLYPH_HEIGHT];
} font[] = {
    {"ABCDEFGHIJKLMN",
     {" ###  ####   #### ####  ##### #####  #### #   #  ###      # #   # #     #   # #   #",
      "#   # #   # #     #   # #     #     #     #   #   #       # #  #  #     ## ## ##  #",
      "#   # ####  #     #   # ####  ####  #     #####   #       # ###   #     # # # # # #",
      "##### #   # #     #   # #     #     #  ## #   #   #       # #  #  #     #   # #  ##",
      "#   # #   # #     #   # #     #     #   # #   #   #   #   # #   # #     #   # #   #",
      "#   # ####   #### ####  ##### #      #### #   #  ###   ###  #   # ##### #   # #   #"}},
    {"OPQRSTUVWXYZ01",
     {" ###  ####   ###  ####   #### ##### #   # #   # #   # #   # #   # #####  ###    #  ",
      "#   # #   # #   # #   # #       #   #   # #   # #   #  # #  #   #    #  #  ##  ##  ",
      "#   # #   # #   # #   #  ###    #   #   # #   # #   #   #    # #    #   # # #   #  ",
      "#   # ####  # # # ####      #   #   #   #  # #  # # #   #     #    #    # # #   #  ",
      "#   # #     #  #  #  #      #   #   #   #  # #  ## ##  # #    #   #     ##  #   #  ",
      " ###  #      ## # #   # ####    #    ###    #   #   # #   #   #   #####  ###   ### "}},
    {"23456789 .-_?",
     {" ###  ####  #  #  #####  ###  #####  ###   ###                           ### ",
      "#   #     # #  #  #     #         # #   # #   #                         #   #",
      "   #   ###  #  #  ####  ####     #   ###  #   #                            # ",
      "  #       # #####     # #   #   #   #   #  ####              ###          #  ",
      " #        #    #      # #   #   #   #   #     #                              ",
      "##### ####     #  ####   ###    #    ###   ###          #         #####   #  "}},
};
// clang-format on

// All are light enough for black text.
static const uint8_t colours[][4] = {{255, 105, 97}, {255, 180, 60},  {240, 230, 70},  {130, 220, 90},
                                     {70, 220, 190}, {100, 190, 255}, {180, 160, 255}, {255, 140, 210}};
static const uint8_t black[4] = {0};

static void fill(const Canvas *canvas, int left, int top, int width, int height, const uint8_t colour[4]) {
    for (ptrdiff_t y = MAX(top, 0); y < MIN(top + height, canvas->height); y++)
        for (ptrdiff_t x = MAX(left, 0); x < MIN(left + width, canvas->width); x++)
            memcpy(canvas->pixels + 4 * (y * canvas->width + x), colour, 4);
}

// False if the font lacks the letter.
static bool draw_letter(const Canvas *canvas, int left, int top, int dot, int letter) {
    for (int page = 0; page < COUNT_OF(font); page++) {
        const char *found = strchr(font[page].letters, letter);
        if (!found)
            continue;
        for (int y = 0; y < GLYPH_HEIGHT; y++)
            for (int x = 0; x < GLYPH_WIDTH; x++)
                if (font[page].rows[y][(found - font[page].letters) * GLYPH_STEP + x] == '#')
                    fill(canvas, left + x * dot, top + y * dot, dot, dot, black);
        return true;
    }
    return false;
}

// Sets the tag on the box's top left corner, or as near as the canvas allows.
static void draw_tag(const Canvas *canvas, int left, int top, int dot, const char *text,
                     const uint8_t colour[4]) {
    const int width = ((int)strlen(text) * GLYPH_STEP + 1) * dot, height = (GLYPH_HEIGHT + 2) * dot;
    left = MAX(MIN(left, canvas->width - width), 0);
    top = MAX(top - height, 0);
    fill(canvas, left, top, width, height, colour);
    for (left += dot; *text; text++, left += GLYPH_STEP * dot)
        if (!draw_letter(canvas, left, top + dot, dot, toupper((unsigned char)*text)))
            draw_letter(canvas, left, top + dot, dot, '?');
}

void draw_detection(const Canvas *canvas, const OfframpDetection *detection, const char *label) {
    const int dot = DIVIDE_UP(MAX(canvas->width, canvas->height), PIXELS_PER_DOT);
    const int left = (int)lroundf(detection->x_min), width = (int)lroundf(detection->x_max) - left;
    const int top = (int)lroundf(detection->y_min), height = (int)lroundf(detection->y_max) - top;
    const uint8_t *colour = colours[detection->class_id % COUNT_OF(colours)];
    fill(canvas, left, top, width, dot, colour);
    fill(canvas, left, top + height - dot, width, dot, colour);
    fill(canvas, left, top, dot, height, colour);
    fill(canvas, left + width - dot, top, dot, height, colour);
    char text[TAG_BYTES];
    snprintf(text, sizeof text, "%.40s %.2f", label, detection->score);
    draw_tag(canvas, left, top, dot, text, colour);
}
