/* Predicting x, y and z from whole steps in time and range. */
#pragma once

#include "sensor_model.h"

#define FINE_TICKS 256 /* an angle is the sum of a multiple of this and a rest, each from a table */

/* Where a laser last pointed. The model is never exact, so a drift follows the real points. */
typedef struct {
    uint32_t time, azimuth, elevation, range;
    Angle tilt;
    Vec drift; /* metres of range, radians of azimuth and of elevation */
} Aim;

typedef struct {
    const Model *model;
    Track track;
    double floors[3];
    Angle coarse[TURN / FINE_TICKS + 1], fine[FINE_TICKS];
    Aim aims[MAX_LASERS];
} Predictor;

void t4_start_predicting(Predictor *predictor, const Model *model);

/* Takes the steps of the section's points from `begin` to `end`, in order, and fills in those points. */
void t4_place_points(Predictor *predictor, const Section *section, size_t begin, size_t end, Step *steps);
