import os
import subprocess

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

FLAGS = {
    "cxx": ["-g", "-G"],
    "nvcc": ["-O3", "-arch=sm_90"],
}


class BuildWithNvcc(build_ext):
    def build_extension(self, ext: Extension) -> None:
        os.makedirs(self.build_lib, exist_ok=True)
        output = os.path.join(self.build_lib, f"{ext.name}.so")
        shared = ["-shared", "-Xcompiler", "-fPIC", "-o", output]
        subprocess.run(["nvcc", *FLAGS["nvcc"], *shared, *ext.sources], check=True)


setup(
    name="blend",
    ext_modules=[Extension("blend", ["blend.cu"], extra_compile_args=FLAGS)],
    cmdclass={"build_ext": BuildWithNvcc},
)
