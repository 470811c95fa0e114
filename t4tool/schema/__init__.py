"""The fields of each table as data, their validation, and their records. Nothing here opens a file."""
