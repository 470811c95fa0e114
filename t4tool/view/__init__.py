"""A tree as it would look with every frame loose, and the three ways to show it: run, install and mount.

`tree.py`, `messages.py`, `hook/` and `startup/` also run inside the user's Python, where this package has the
name `t4tool_view`. They keep to Python 3.7, the standard library and relative imports, and import little.
"""
