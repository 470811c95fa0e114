"""The public functions for frames. `t4tool` itself gives their names."""
