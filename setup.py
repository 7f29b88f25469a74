"""Builds the one extension module; everything else is in pyproject.toml."""

import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("src_c")
FLAGS = ["-O3", "-ffp-contract=fast", "-fno-math-errno", "-g0"]


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        flags = ["-std=c11", "-fvisibility=hidden", *FLAGS]
        if self.compiler.compiler_type == "msvc":
            # Microsoft's compiler has no vector extensions.
            self.compiler.initialize()
            self.compiler.cc = shutil.which("clang-cl") or "clang-cl"
            self.compiler.compile_options.remove("/GL")
            flags = ["/std:c11", *(f"/clang:{flag}" for flag in FLAGS)]
        for extension in self.extensions:
            extension.extra_compile_args = flags
        super().build_extensions()


# get_include() gives this folder, in a wheel and in a checkout alike.
shutil.copy2(SOURCES / "braffast.h", "braffast/kernels")

core = Extension(
    "braffast.kernels._core",
    ["braffast/kernels/_core.pyx", *sorted(path.as_posix() for path in SOURCES.glob("*.c"))],
    depends=sorted(path.as_posix() for path in SOURCES.rglob("*.h")),
    include_dirs=[SOURCES.as_posix()],
)

setup(
    ext_modules=cythonize([core], build_dir="build", language_level=3),
    cmdclass={"build_ext": BuildKernels},
)
