# What building takes, for those without root or Debian. docs/install.md has the commands.
name: warpmat
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx 22.*
  - cli11
  - cmake >=3.25
  - fmt 9.*
  - libxml2-devel
  - lld 22.*
  - llvmdev 22.*
  - ml_dtypes
  - mlir 22.*
  - nanobind >=2.9
  - ninja
  - numpy >=2
  - pip
  - python >=3.11
  - scikit-build-core >=0.11
  - zlib
  - zstd-static
variables:
  CC: clang
  CXX: clang++
