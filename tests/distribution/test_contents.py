"""What the built file holds, and what the build refuses."""

import re
from pathlib import Path
from zipfile import ZipFile

import pytest

import build
from tests.conftest import REPOSITORY
from tests.distribution.nodes import compile_library


def test_the_file_is_under_55_mb(bundle):
    assert Path(bundle).stat().st_size < 55_000_000


def test_each_library_is_the_pinned_one_and_has_its_licence(bundle):
    with ZipFile(bundle) as archive:
        names = "\n".join(archive.namelist()).lower()
    pins = re.findall(r"^(\S+)==([\d.]+)", build.REQUIREMENTS.read_text().lower(), re.M)
    assert set(re.findall(r"/(\w+)-([\d.]+)\.dist-info/", names)) == set(pins)
    for name, version in pins:
        assert re.search(rf"/{name}-{version}\.dist-info/licen|/licenses/{name}\.txt", names), name


def test_the_source_uses_no_part_of_numpy_that_is_left_out():
    left_out = [found[1] for pattern in build.UNUSED if (found := re.fullmatch(r"numpy/(\w+)/\*", pattern))]
    assert "random" in left_out
    for path in REPOSITORY.glob("t4tool/**/*.py"):
        assert not re.search(rf"\b(np|numpy)\.({'|'.join(left_out)})\b", path.read_text()), path


def test_all_compiled_code_keeps_to_the_glibc_floor(bundle, tmp_path):
    with ZipFile(bundle) as archive:
        compiled = [name for name in archive.namelist() if re.search(r"\.so\b", name)]
        assert "site-packages/t4tool/_core.abi3.so" in compiled
        for name in compiled:
            library = Path(archive.extract(name, tmp_path))
            build.check_glibc_floor(library, "2.27" if "/glibc-2.27/" in name else "2.17")
            library.unlink()


def test_the_core_names_no_folder_of_the_machine_that_built_it(bundle, tmp_path):
    with ZipFile(bundle) as archive:
        core = Path(archive.extract("site-packages/t4tool/_core.abi3.so", tmp_path))
    assert not re.search("RPATH|RUNPATH", build.run("readelf", "--dynamic", core))
    assert bytes(REPOSITORY) not in core.read_bytes()


def test_the_build_fails_on_a_newer_glibc_symbol(tmp_path):
    source = "#include <sys/random.h>\nlong noise(void *out) { return getrandom(out, 1, 0); }"
    library = tmp_path / "new.so"
    compile_library(source, library)
    with pytest.raises(SystemExit, match=r"glibc 2\.17, but needs .*getrandom@GLIBC_2\.25"):
        build.check_glibc_floor(library, "2.17")
