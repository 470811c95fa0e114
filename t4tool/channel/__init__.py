"""Survey a LiDAR channel, decide what to do and do it, so that each frame always has a good copy."""
