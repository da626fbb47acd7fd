"""Python runs this at start-up. It adjusts frameworks that have no variable for what cubreak needs, as each is imported."""

import functools
import hashlib
import importlib.machinery
import importlib.util
import inspect
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any


def without_pool(cupy: ModuleType) -> None:
    """To compute-sanitizer, a pool is one allocation."""
    cupy.cuda.set_allocator(None)


def without_build_directory(cpp_extension: ModuleType) -> None:
    """PyTorch then builds under TORCH_EXTENSIONS_DIR, so that no debug code gets into the user's folder."""

    def diverted(load: "Callable[..., Any]") -> "Callable[..., Any]":
        @functools.wraps(load)
        def call(*arguments: Any, **keywords: Any) -> Any:
            bound = inspect.signature(load).bind(*arguments, **keywords)
            bound.arguments["build_directory"] = None
            return load(**bound.arguments)

        return call

    for name in ("load", "load_inline"):
        setattr(cpp_extension, name, diverted(getattr(cpp_extension, name)))


def note_python_names(codegen: Any) -> None:
    """Has each function that Warp generates say, in a comment, which of its numbered variables each Python name was."""
    evaluate, generate = codegen.Adjoint.eval, codegen.codegen_func_forward

    def evaluate_and_note(function: Any, node: Any) -> Any:
        result = evaluate(function, node)
        for name, value in function.symbols.items():
            if isinstance(value, codegen.Var) and value.prefix:
                vars(value).setdefault("cubreak_name", name)
        return result

    def generate_with_names(function: Any, *arguments: Any, **keywords: Any) -> str:
        named = [
            it
            for it in (*function.args, *function.variables)
            if hasattr(it, "cubreak_name")
        ]
        notes = "".join(f"/*{it.emit()} is {it.cubreak_name}*/" for it in named)
        return notes + str(generate(function, *arguments, **keywords))

    codegen.Adjoint.eval = evaluate_and_note
    codegen.codegen_func_forward = generate_with_names


def with_python_names(function: str) -> str:
    """Renames a generated function's variables. A name that is assigned again is numbered: `total_1`, `total_2`."""
    noted = dict(re.findall(r"/\*(var_\w+) is (\w+)\*/", function))
    code = re.sub(r'/\*.*?\*/|//.*|".*?"|#line.*', "", function)
    taken, names = set(re.findall(r"(?<![.:>\w])\w+", code)), {}
    for variable, name in noted.items():
        versions = [other for other in noted if noted[other] == name]
        new = name if len(versions) == 1 else f"{name}_{versions.index(variable) + 1}"
        if new not in taken:
            names[variable] = new
            taken.add(new)
    return re.sub(r"\bvar_\w+", lambda found: names.get(found[0], found[0]), function)


def with_debug_variants(warp: ModuleType) -> None:
    """Warp's NVRTC is hidden in its library. So each module is built a second time, and that code is loaded instead."""
    build: Any = sys.modules.get("warp._src.build") or sys.modules["warp.build"]
    build_cuda, load_cuda = build.build_cuda, build.load_cuda
    folder, *wanted = os.environ["CUBREAK_WARP"].split(":")
    editor = os.environ.get("CUBREAK_WARP_EDITOR")
    # This has Warp write the lines of the Python file into the source.
    warp.config.lineinfo = True
    note_python_names(
        sys.modules.get("warp._src.codegen") or sys.modules["warp.codegen"]
    )

    def variant_folder(original: str) -> Path:
        return Path(
            folder, hashlib.sha256(Path(original).read_bytes()).hexdigest()[:16]
        )

    def build_debug(source: str, arch: int, variant: Path, **options: Any) -> None:
        options["config"] = "debug"
        text = Path(source).read_text(encoding="utf-8", errors="replace")
        with tempfile.TemporaryDirectory() as scratch:
            renamed = Path(scratch, Path(source).name)
            renamed.write_text(
                "\n}\n".join(map(with_python_names, text.split("\n}\n"))),
                encoding="utf-8",
            )
            try:
                build_cuda(str(renamed), arch, str(variant), **options)
            except Exception:  # noqa: BLE001 - a Python name may be a keyword or a macro in C++
                build_cuda(source, arch, str(variant), **options)

    def build_both(source: str, arch: int, output: str, **options: Any) -> None:
        build_cuda(source, arch, output, **options)
        text = Path(source).read_text(encoding="utf-8", errors="replace")
        if wanted and not any(name in text for name in wanted):
            return
        variant = variant_folder(output) / Path(output).name
        variant.parent.mkdir(parents=True, exist_ok=True)
        if editor:
            ptx = variant.with_suffix(".ptx")
            build_debug(source, arch, ptx, **options)
            cubreak = os.environ["CUBREAK_CAPTURER"]
            config = os.environ["CUBREAK_CAPTURE"]
            target = f"sm_{arch}{options.get('arch_suffix', '')}"
            subprocess.run([cubreak, editor, config, ptx, target], check=True)
        if not any(variant.parent.iterdir()):
            build_debug(source, arch, variant, **options)

    def load_variant(original: str, device: Any) -> Any:
        return load_cuda(
            str(next(variant_folder(original).glob("*"), original)), device
        )

    build.build_cuda, build.load_cuda = build_both, load_variant


HOOKS = {
    module: hook
    for variable, module, hook in [
        ("CUBREAK_NO_POOLS", "cupy", without_pool),
        (
            "CUBREAK_OWN_EXTENSIONS",
            "torch.utils.cpp_extension",
            without_build_directory,
        ),
        ("CUBREAK_WARP", "warp", with_debug_variants),
    ]
    if variable in os.environ
}


class Finder:
    def find_spec(
        self,
        name: str,
        path: "Sequence[str] | None" = None,
        target: "ModuleType | None" = None,
    ) -> "importlib.machinery.ModuleSpec | None":
        others = (
            finder for finder in sys.meta_path if name in HOOKS and finder is not self
        )
        spec = next(
            filter(None, (finder.find_spec(name, path, target) for finder in others)),
            None,
        )
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_with_hook(module: ModuleType) -> None:
                execute(module)
                try:
                    if module.__name__ == name:
                        HOOKS[name](module)
                except (AttributeError, KeyError) as error:
                    print(
                        f"cubreak: this version of {name} is not known, and is left as it is: {error}",
                        file=sys.stderr,
                    )

            loader.exec_module = execute_with_hook
        return spec


def run_hidden_sitecustomize() -> None:
    rest = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, Finder())
run_hidden_sitecustomize()
