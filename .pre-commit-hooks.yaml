# A change to any build file has the whole project judged. Binaries that lie in the checkout are not looked at.
# To judge one of several build systems, name its file: `args: [CMakeLists.txt]`.

- id: cubreak
  name: cubreak
  description: Check that the build files give CUDA kernels debug info. pre-commit compiles cubreak
  language: rust
  entry: cubreak check --only build-files
  files: &build-files >-
    (?x)(^|/)(
    CMakeLists\.txt | CMakePresets\.json | [^/]+\.cmake
    | (GNUm|M|m)akefile | [^/]+\.mk
    | meson\.build | setup\.py | pyproject\.toml | Cargo\.toml | build\.rs
    | [^/]+\.(vcxproj|props|sln|slnx)
    )$
  pass_filenames: false

- id: cubreak-installed
  name: cubreak
  description: The same, with the cubreak that is on PATH
  language: system
  entry: cubreak check --only build-files
  files: *build-files
  pass_filenames: false
