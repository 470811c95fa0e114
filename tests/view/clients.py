"""Reads the frames under a folder with other people's libraries, and prints a digest for each way.

It knows nothing of t4tool, unless it is asked to call `install()`.
"""

import glob
import hashlib
import os
import sys

import numpy as np


def digest(arrays):
    arrays = [np.ascontiguousarray(array) for array in arrays]
    content = b"".join(str(array.shape).encode() + array.tobytes() for array in arrays)
    return f"{len(arrays)} frames {hashlib.sha256(content).hexdigest()}"


class Frames:
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return np.fromfile(self.paths[index], dtype=np.float32).reshape(-1, 5)


def with_data_loader(paths, method):
    from torch.utils.data import DataLoader

    loader = DataLoader(Frames(paths), batch_size=None, num_workers=2, multiprocessing_context=method)
    return [points.numpy() for _ in range(2 if method == "fork" else 1) for points in loader]


def with_nuscenes(paths):
    from nuscenes.utils.data_classes import LidarPointCloud

    return [LidarPointCloud.from_file(path).points for path in paths]


def with_mmengine(folder):
    import mmengine

    for name in sorted(
        mmengine.fileio.list_dir_or_file(folder, list_dir=False, suffix=".bin", recursive=True)
    ):
        path = os.path.join(folder, name)
        mmengine.check_file_exist(path)
        assert mmengine.fileio.exists(path) and mmengine.fileio.isfile(path)
        yield np.frombuffer(mmengine.fileio.get(path), dtype=np.float32)


def with_fsspec(folder):
    import fsspec

    for opened in fsspec.open_files(f"{folder}/**/*.pcd.bin"):
        with opened as file:
            content = file.read()
        assert opened.fs.size(opened.path) == len(content)
        assert opened.fs.cat_file(opened.path, 20, 60) == content[20:60]
        yield np.frombuffer(content, dtype=np.float32)


def main(folder, *words):
    if "install" in words:
        import t4tool

        t4tool.install()
    paths = sorted(glob.glob(f"{folder}/data/*/*.pcd.bin"))
    ways = {"DataLoader, fork": with_data_loader(paths, "fork")}
    if "RANK" not in os.environ:
        ways["DataLoader, spawn"] = with_data_loader(paths, "spawn")
        ways.update(nuscenes=with_nuscenes(paths), mmengine=with_mmengine(folder), fsspec=with_fsspec(folder))
    sys.stdout.write("".join(f"{way}: {digest(arrays)}\n" for way, arrays in ways.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
