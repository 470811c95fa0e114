"""What pyproject.toml cannot say: the C core, and that one wheel serves every Python version."""

from setuptools import setup

setup(cffi_modules=["csrc/ffi_build.py:ffibuilder"], options={"bdist_wheel": {"py_limited_api": "cp310"}})
