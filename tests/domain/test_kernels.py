"""Where compiled kernels are kept, as for a service user with no home, and how they are loaded."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
from kpiloop.domain.arrays import kernel

@kernel
def one():
    return 1

print(one())
"""


@pytest.mark.parametrize(("mode", "cached"), [(0o700, True), (0o777, False)])
def test_the_cache_goes_in_a_temporary_folder_that_nobody_else_can_write_to(tmp_path, mode, cached):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops root too
    (folder := tmp_path / f"kpiloop-compiled-{os.getuid()}").mkdir()
    folder.chmod(mode)
    environment = {k: x for k, x in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    environment |= {"HOME": os.devnull, "TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment) == b"1\n"
    assert any(folder.rglob("*.nbc")) == cached


def test_a_kernel_that_was_compiled_before_loads_without_the_compiler(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM + "import sys; print('numba.np.arraymath' in sys.modules)")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = (subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment) for _ in "12")
    assert [output.split() for output in runs] == [[b"1", b"True"], [b"1", b"False"]]


def test_a_cache_that_names_a_type_from_before_an_upgrade_is_dropped(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for name in "Old", "Newer":
        typed = f"import collections; {name} = collections.namedtuple('{name}', 'x')"
        (tmp_path / "shapes.py").write_text(typed)
        program = PROGRAM.replace("one():", "one(x):").replace("one())", f"one(shapes.{name}(0)))")
        (tmp_path / "program.py").write_text("import shapes" + program)
        assert subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment) == b"1\n"


def test_a_kernel_follows_an_upgrade_of_what_it_imports_and_outlives_a_damaged_cache(tmp_path):
    (tmp_path / "program.py").write_text(
        "from parts import part" + PROGRAM.replace("return 1", "return part()")
    )

    def run(limit):
        part = f"from kpiloop.domain.arrays import inlined\nLIMIT = {limit}\npart = inlined(lambda: LIMIT)"
        (tmp_path / "parts.py").write_text(part)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return int(subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment))

    assert [run(1), run(22)] == [1, 22]
    for path in tmp_path.rglob("*.nb[ic]"):
        path.write_bytes(b"")  # as a power cut can leave it
    assert run(22) == 22
