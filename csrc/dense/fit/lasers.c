/* Telling the lasers apart where their points are interleaved, as in a driver's firing order. */
#include "lasers.h"
#include "pairs.h"
#include "sight.h"

#define RING_COLUMN 4
#define SAME_ELEVATION 2e-5 /* in sines */

#define SAME_MODELLED_ELEVATION 6e-4

/* Gives each distinct key the next number. */
typedef struct {
    double keys[MAX_LASERS], tolerance;
    uint32_t count, last;
    uint8_t after[MAX_LASERS];
} Numbering;

/* Once all numbers are taken, a new key gets that of the nearest. */
static uint8_t number_for(Numbering *numbering, double key) {
    uint32_t number = numbering->after[numbering->last];
    double least = numbering->count ? magnitude(numbering->keys[number] - key) : DBL_MAX;
    for (uint32_t other = 0; other < numbering->count && least > numbering->tolerance; other++)
        if (magnitude(numbering->keys[other] - key) < least)
            least = magnitude(numbering->keys[other] - key), number = other;
    if (least > numbering->tolerance && numbering->count < MAX_LASERS)
        numbering->keys[number = numbering->count++] = key;
    numbering->after[numbering->last] = (uint8_t)number;
    return (uint8_t)(numbering->last = number);
}

/* Tells whether the keys are few enough to be lasers, and are interleaved. */
static int number_by(Section *section, double (*key_of)(const Section *, size_t), double tolerance) {
    Numbering numbering = {.tolerance = tolerance};
    size_t n_changes = 0;
    for (size_t point = 0; point < section->n_points && numbering.count < MAX_LASERS; point++) {
        uint32_t last = numbering.last;
        n_changes += (section->lasers[point] = number_for(&numbering, key_of(section, point))) != last;
    }
    section->n_lasers = numbering.count;
    return numbering.count < MAX_LASERS && n_changes > section->n_points / 8;
}

static double ring_of(const Section *section, size_t point) { return value_at(section, point, RING_COLUMN); }

/* Right only if the frame is still in the sensor's own coordinates. */
static double elevation_of(const Section *section, size_t point) {
    Vec position = point_at(section, point);
    return t4_is_usable(position) ? direction(position).z : 2;
}

/* Renumbers the lasers so that each is usually followed by the next. */
static void sort_by_firing(Section *section, uint32_t (*n_times)[MAX_LASERS]) {
    memset(n_times, 0, section->n_lasers * sizeof *n_times);
    for (size_t point = 1; point < section->n_points; point++)
        n_times[section->lasers[point - 1]][section->lasers[point]]++;
    uint8_t numbers[MAX_LASERS], is_placed[MAX_LASERS] = {0};
    for (uint32_t number = 0, laser = 0; number < section->n_lasers; number++) {
        numbers[laser] = (uint8_t)number;
        is_placed[laser] = 1;
        uint32_t next = laser;
        for (uint32_t other = 0; other < section->n_lasers; other++)
            if (!is_placed[other] && (next == laser || n_times[laser][other] > n_times[laser][next]))
                next = other;
        laser = next;
    }
    for (size_t point = 0; point < section->n_points; point++)
        section->lasers[point] = numbers[section->lasers[point]];
}

/* Points that come ring by ring need only one laser, which restarts with each ring. */
void t4_assign_one_laser(Section *section) {
    section->n_lasers = 1;
    memset(section->lasers, 0, section->n_points);
}

void t4_assign_lasers(Fit *fit, Section *frame) {
    if ((frame->n_columns > RING_COLUMN && number_by(frame, ring_of, 0)) ||
        number_by(frame, elevation_of, SAME_ELEVATION)) {
        sort_by_firing(frame, fit->n_successions);
    } else if (t4_is_in_firing_order(frame)) {
        frame->n_lasers = 0;
    } else {
        t4_assign_one_laser(frame);
    }
}

void t4_assign_lasers_by_model(Fit *fit, Section *section) {
    Numbering numbering = {.tolerance = SAME_MODELLED_ELEVATION};
    double time = START_TIME;
    for (size_t point = 0; point < section->n_points; point++) {
        double rise = 2;
        if (t4_is_usable(point_at(section, point))) {
            Sight sight = t4_sight(&fit->track, point_at(section, point), time, 0);
            time += within(sight.time - time, TURN / 360);
            rise = at_most(sight.rise, 2);
        }
        section->lasers[point] = number_for(&numbering, rise);
    }
    section->n_lasers = numbering.count;
    sort_by_firing(section, fit->n_successions);
}
