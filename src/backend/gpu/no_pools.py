"""Python runs this at start-up, as `sitecustomize`. It switches CuPy's memory pool off once CuPy is imported."""

import importlib.machinery
import importlib.util
import os
import sys


class CupyFinder:
    def find_spec(self, name, path=None, target=None):
        others = (finder for finder in sys.meta_path if name == "cupy" and finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_without_pool(module):
                execute(module)
                if module.__name__ == "cupy":
                    module.cuda.set_allocator(None)

            spec.loader.exec_module = execute_without_pool
        return spec


def run_hidden_sitecustomize():
    rest = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, CupyFinder())
run_hidden_sitecustomize()
