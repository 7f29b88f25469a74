"""Builds the one extension module; everything else is in pyproject.toml."""

import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("src_c")
INCLUDE = Path("braffast/include")


class BuildKernels(build_ext):
    def run(self) -> None:
        super().run()
        # In the checkout's root, Python finds the source folder before the installed package.
        if not self.inplace:
            self.copy_extensions_to_source()

    def build_extensions(self) -> None:
        flags = ["-std=c11", "-O3", "-g0", "-fvisibility=hidden"]
        if self.compiler.compiler_type == "msvc":
            # Microsoft's compiler has no vector extensions.
            self.compiler.initialize()
            self.compiler.cc = shutil.which("clang-cl") or "clang-cl"
            self.compiler.compile_options.remove("/GL")
            flags = ["/std:c11", "/clang:-O3"]
        for extension in self.extensions:
            extension.extra_compile_args = flags
        super().build_extensions()


# get_include() gives this folder, in a wheel and in a checkout alike.
shutil.rmtree(INCLUDE / SOURCES, ignore_errors=True)
shutil.copytree(SOURCES, INCLUDE / SOURCES)
shutil.copy2(SOURCES / "braffast.h", INCLUDE)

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
