"""Build with: python setup.py build_ext --inplace"""

from Cython.Build import cythonize
from setuptools import Extension, setup

import braffast

include = [braffast.get_include()]
module = Extension("patch_codes", ["patch_codes.pyx"], include_dirs=include)
setup(ext_modules=cythonize([module], include_path=include, build_dir="build"))
