"""Simulated scans with the traits of real sensors and motion corrections that the dense codec models."""

import numpy as np

TICK = 2 * np.pi / 36_000
JOLT = 2 * 2 * np.pi / 131_072
MOUNT = np.array([2.3, -0.6, 1.9])


def _about_z(points, angle):
    x, y, z = points.T
    return np.column_stack([x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle), z])


def _room(azimuth, elevation, random):
    """Ranges to a floor and to a wavy wall with pillars before it, in units of 4 mm."""
    wall = 9 + 4 * np.sin(3 * azimuth) - 3 * (np.sin(17 * azimuth) > 0.8)
    distance = np.minimum(wall / np.cos(elevation), 1.9 / np.maximum(-np.sin(elevation), 1e-3))
    return np.round(random.normal(distance, 0.008) / 0.004) * 0.004


def spinning(
    lasers=16,
    firings=600,
    *,
    seed=0,
    speed=12.0,
    yaw_rate=0.2,
    jolts=False,
    nudges=False,
    beam_offset=0.0,
    missing="dropped",
    by_firing=False,
):
    """Rows of x, y, z, intensity, ring and nanoseconds, from a tilted sensor on a turning vehicle.

    `jolts` turns as Autoware's sine table does, and `nudges` rounds each laser's azimuth as Velodyne does.
    Missing returns are "dropped", stored as "zeros", or stored at the sensor's "home".
    """
    random = np.random.default_rng(seed)
    firing, ring = np.divmod(np.arange(firings * lasers), lasers)
    block = np.cumsum(36_000 // firings + (random.random(firings) < 0.1) * random.choice([-1, 1], firings))
    ticks = block[firing] + np.array([-310, 0, 205, 440])[ring % 4]
    if nudges:
        ticks = ticks + np.round(np.diff(block, append=36_000).clip(0, 70)[firing] * ring / lasers)
    nanoseconds = firing * (10**8 // firings) + ring * 1500 * (missing != "home")
    azimuth, elevation = 0.7 - ticks * TICK, np.radians(np.linspace(-24, 14, lasers))[ring]
    is_missing = np.sin(azimuth * 11 + ring) + random.normal(0, 0.05, len(ring)) > 0.9
    distance = _room(azimuth, elevation, random) * ~is_missing
    level = distance * np.cos(elevation) + beam_offset
    x, y, z = level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)
    mounted = (
        np.column_stack([x * np.cos(0.03) + z * np.sin(0.03), y, z * np.cos(0.03) - x * np.sin(0.03)]) + MOUNT
    )

    seconds = nanoseconds / 1e9
    yaw = yaw_rate * seconds
    driven = _about_z(np.outer(speed * seconds * np.sinc(yaw / 2 / np.pi), [1, 0, 0]), yaw / 2)
    xyz = _about_z(mounted, np.round(yaw / JOLT) * JOLT if jolts else yaw) + driven
    xyz[is_missing & (missing == "zeros")] = 0
    intensity = np.round(random.normal(200 / (1 + distance / 3), 2)).clip(0, 255) + 0.0
    rows = np.column_stack([xyz, intensity, ring, nanoseconds]).astype("<f4")[
        ~is_missing | (missing != "dropped")
    ]
    return rows if by_firing else rows[np.argsort(rows[:, 4], kind="stable")]


def rosette(points=9000, seed=0):
    """Rows of x, y, z, intensity and -1, from three beams that sweep petals in turn and do not spin."""
    random = np.random.default_rng(seed)
    shot, beam = np.divmod(np.arange(points), 3)
    azimuth = 0.3 * np.sin(shot / 160) * np.cos(shot / 1130) + 0.4 * beam
    elevation = 0.3 * np.sin(shot / 160) * np.sin(shot / 1130)
    distance = _room(azimuth, elevation, random)
    way = np.column_stack(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    )
    intensity = np.round(random.normal(40 + 30 * beam, 2))
    return np.column_stack([MOUNT + distance[:, None] * way, intensity, np.full(points, -1)]).astype("<f4")
