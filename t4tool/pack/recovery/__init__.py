"""What lets a pack mend itself: its records and parity, and the work of using them. See docs/format.md."""
