"""The rules. A file is named after its first rule and holds those up to the next file's, so EXT111 is in
`ext110_file_formats.py`. Each file lists its rules in `RULES`.

The EXT rules are for defects that t4-devkit's t4sanity lets through; the other groups are t4sanity's own. EXT
rules read only valid values, so that a field which its FMT rule rejects is not reported over and over.
"""
