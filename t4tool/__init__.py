"""Pack, convert and check T4 datasets.

Names are imported on first use, so that the command line does not pay for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from t4tool.version import __version__ as __version__

if TYPE_CHECKING:
    from t4tool.convert.converter import FALLBACKS as FALLBACKS
    from t4tool.convert.converter import V0Converter as V0Converter
    from t4tool.convert.lidars import V0_BIN_FIELDS as V0_BIN_FIELDS
    from t4tool.convert.loading import load_dataset as load_dataset
    from t4tool.errors import BusyError as BusyError
    from t4tool.errors import DamagedPackError as DamagedPackError
    from t4tool.errors import DataError as DataError
    from t4tool.errors import NewerPackError as NewerPackError
    from t4tool.errors import SuspectPackError as SuspectPackError
    from t4tool.library.arrays import decode_frame as decode_frame
    from t4tool.library.arrays import encode_frame as encode_frame
    from t4tool.library.arrays import write_pack as write_pack
    from t4tool.library.channels import PackStats as PackStats
    from t4tool.library.channels import delete_loose_frames as delete_loose_frames
    from t4tool.library.channels import pack_directory as pack_directory
    from t4tool.library.channels import verify_pack as verify_pack
    from t4tool.library.pointcloud import LidarPointCloud as LidarPointCloud
    from t4tool.library.pointcloud import SegmentationPointCloud as SegmentationPointCloud
    from t4tool.library.points import find_pack as find_pack
    from t4tool.library.points import read_points as read_points
    from t4tool.library.reader import PackReader as PackReader
    from t4tool.pack.formats import PACK_SUFFIX as PACK_SUFFIX
    from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS as DEFAULT_NUM_PTS_FEATS
    from t4tool.pack.layout import PackLayout as PackLayout
    from t4tool.schema.fields_1_0 import DistortionModel as DistortionModel
    from t4tool.schema.records import T4Tables as T4Tables
    from t4tool.view.hooking import install as install
    from t4tool.view.reading import read_bytes as read_bytes

_NAMES_BY_MODULE = {
    "convert.converter": ["FALLBACKS", "V0Converter"],
    "convert.lidars": ["V0_BIN_FIELDS"],
    "convert.loading": ["load_dataset"],
    "errors": ["BusyError", "DamagedPackError", "DataError", "NewerPackError", "SuspectPackError"],
    "library.arrays": ["decode_frame", "encode_frame", "write_pack"],
    "library.channels": ["PackStats", "delete_loose_frames", "pack_directory", "verify_pack"],
    "library.pointcloud": ["LidarPointCloud", "SegmentationPointCloud"],
    "library.points": ["find_pack", "read_points"],
    "library.reader": ["PackReader"],
    "pack.formats": ["PACK_SUFFIX"],
    "pack.layout": ["DEFAULT_NUM_PTS_FEATS", "PackLayout"],
    "schema.fields_1_0": ["DistortionModel"],
    "schema.records": ["T4Tables"],
    "view.hooking": ["install"],
    "view.reading": ["read_bytes"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:  # a type checker would take any name for one of these
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
