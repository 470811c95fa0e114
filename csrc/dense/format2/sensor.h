/* One spinning LiDAR during one scan: its track, its lasers and its firings.
 *
 * A point lies a whole number of range units along the beam of its laser, as that was at one firing. Angles
 * about the sensor's axis are in turns. Time has no fixed unit; the encoder's is about a tick of azimuth.
 */
#pragma once

#include "bits.h"

#define MAX_LASERS 512
#define MAX_KNOTS 512
#define MAX_FIRINGS 16384
#define MAX_FIRINGS_PER_POINT 8

/* The track runs straight from knot to knot, but for the sensor's constant acceleration. */
typedef struct {
    double time;
    Vec origin;
    Vec turn; /* from the mounting: its axis times the tangent of half its angle */
} Knot;

typedef struct {
    uint32_t n_points;
    double elevation, azimuth; /* the latter ahead of the firing's */
    double lag;                /* the time by which it fires late */
    Vec start;                 /* of the beam, along its own axes: out, side and up */
} Laser;

typedef struct {
    int32_t time, ticks, jolts;
    int32_t style;                   /* of its nudges, of which only the lowest two bits count */
    int32_t fine_time, fine_azimuth; /* in the sensor's time_step and angle_step */
} Firing;

typedef struct {
    Vec x, y, z;
} Axes;

typedef struct {
    double range_unit, tick;
    double metre_step, angle_step, time_step; /* to which the numbers below are rounded */
    double reach;                             /* rounding errors grow with the range plus this */
    /* A motion correction that reads a sine table turns the cloud about z in jolts, not smoothly. */
    double jolt, jolts_per_time;
    Vec lever; /* from the centre of that turn to the sensor, along the sensor's axes */
    Vec acceleration;
    double mounting[4];     /* a quaternion of any length */
    uint32_t has_nudges;    /* a nudge is a tick by which one point is off the azimuth of its firing */
    uint32_t time_per_tick; /* 1 if each tick and each nudge adds that much time, or 0 */
    uint32_t n_knots, n_lasers, n_firings;
    Knot knots[MAX_KNOTS];
    Laser lasers[MAX_LASERS];
    Firing firings[MAX_FIRINGS];
} Sensor;

/* Writing rounds the sensor's numbers to what a reader gets. `list` has room for MAX_FIRINGS. */
void t4_code_sensor(Bits *bits, Sensor *sensor, size_t n_points, uint32_t *list);
