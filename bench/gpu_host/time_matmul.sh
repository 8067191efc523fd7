#!/bin/sh
# Times the prebuilt products beside cuBLASLt, into recorded/matmul.txt. run.sh builds the libraries.
set -eu
cd "$(dirname "$0")"
cuda=${CUDA_HOME:-$(dirname "$(readlink -f "$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)")")/..}
${CXX:-c++} -std=c++20 -O2 -DFMT_HEADER_ONLY -Isource/include -Isource/src -Isource/third_party \
  -I"$cuda/include" -x c++ time_matmul.cu -L"$cuda/lib64" -Wl,--enable-new-dtags,-rpath,"$cuda/lib64" \
  -Lbuild/src/gpu -Lbuild/src/target -Lbuild/src/support \
  -lwarpmat_gpu -lwarpmat_target -lwarpmat_support -lcublasLt -ldl -o build/bin/time_matmul
mkdir -p recorded
status=0
build/bin/time_matmul matmul >recorded/matmul.txt || status=$?
cat recorded/matmul.txt
exit $status
