#include "free.h"

#include "lines.h"

#define NEAR_BACK 8

typedef struct {
    float x, y, z;
} Way;

INLINE float apart(Way a, Way b) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z);
}

/* Looks as far back as the last point did, unless that has become much worse than usual. */
static void choose_backs(const Cloud *cloud, const Section *section, Shot *shots) {
    Way ways[MAX_BACK + 1];
    uint32_t back = 1;
    float usual = 0;
    long n_tries_left = 4096;
    for (uint32_t point = 0; point < cloud->n_points; point++, n_tries_left += 16) {
        const Vec arm = sub(point_at(cloud, point), section->centre),
                  unit = is_usable(arm) ? direction(arm) : vec(0, 0, 0);
        const Way way = {(float)unit.x, (float)unit.y, (float)unit.z};
        const uint32_t n_known = (uint32_t)min_size(point % (uint32_t)section->n_rounds, MAX_BACK);
        float least = back <= n_known ? apart(way, ways[(point - back) % (MAX_BACK + 1)]) / 2 : FLT_MAX;
        uint32_t most = point % 64 == 0 || least > 2 * usual ? n_known : 0;
        if (n_tries_left < 0) most = (uint32_t)min_size(most, NEAR_BACK);
        for (uint32_t other = 1;
             other <= most && (other <= NEAR_BACK || least > 2 * usual || point % 64 == 0);
             other++, n_tries_left--) {
            float square = apart(way, ways[(point - other) % (MAX_BACK + 1)]);
            if (square < least && square > 0) least = square, back = other;
        }
        if (least < FLT_MAX)
            usual = usual > 0 ? usual + (least > usual ? usual / 16 : (least - usual) / 16) : least;
        ways[point % (MAX_BACK + 1)] = way;
        shots[point] = (Shot){.firing = back};
    }
}

/* The mean bits by which points are off to the side, seen from `centre`, if beams turn on as they did or not.
 */
static double side_bits(const Cloud *cloud, const Shot *shots, Vec centre, double agility) {
    double bits = 0;
    for (size_t i = 0; i < 256; i++) {
        size_t point = sample_place(i, 256, cloud->n_points), chain[6];
        for (int j = 0; j < 6; j++, point -= min_size(point, shots[point].firing)) chain[j] = point;
        Vec way = direction(sub(point_at(cloud, chain[5]), centre)), turning = vec(0, 0, 0), miss = turning;
        for (int j = 4; j >= 0; j--) {
            Vec next = direction(sub(point_at(cloud, chain[j]), centre));
            miss = sub(next, add(way, turning));
            turning = add_scaled(turning, j == 4 && agility > 0 ? 1 : agility, miss);
            way = next;
        }
        bits += rough_log2(length(miss) * length(sub(point_at(cloud, chain[0]), centre)) + 1e-7);
    }
    return bits / 256;
}

void t4_plan_free_points(Fit *fit, Section *section, Shot *shots) {
    const Cloud *cloud = &fit->cloud;
    section->centre = vec(0, 0, 0);
    choose_backs(cloud, section, shots);
    Vec centres[2] = {{0, 0, 0}, t4_meeting_point(cloud, shots)};
    double least = DBL_MAX;
    for (int i = 0; i < 2; i++) {
        static const double agilities[] = {0, 0.125, 0.25, 0.5, 1};
        for (size_t j = 0; j < sizeof agilities / sizeof *agilities; j++) {
            double bits = side_bits(cloud, shots, centres[i], agilities[j]);
            if (bits < least) least = bits, section->centre = centres[i], section->agility = agilities[j];
        }
    }
}
