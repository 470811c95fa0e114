"""The t4pack v1 file format."""
