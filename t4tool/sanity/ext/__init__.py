"""The EXT rules: defects that t4sanity lets through.

They read only sound values, so that a field which its FMT rule rejects is not reported over and over.
"""
