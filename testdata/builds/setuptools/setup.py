import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithNvcc(build_ext):
    def build_extension(self, ext: Extension) -> None:
        output = Path(self.get_ext_fullpath(ext.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        headers = [f"-I{folder}" for folder in self.include_dirs]
        flags = ["-O3", "-arch=sm_90", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, *headers, *ext.sources, "-o", output], check=True)


setup(
    name="ops",
    packages=["ops"],
    ext_modules=[Extension("ops._native", ["op.cu", "module.cpp"])],
    cmdclass={"build_ext": BuildWithNvcc},
)
