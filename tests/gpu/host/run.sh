#!/bin/sh
# Runs every case that the first GPU can on it and on the simulator, and compares the bits. It goes
# on where an earlier run stopped. Then it runs each time_*.sh beside it.
# Keep recorded/card.txt, under the card's name, in tests/gpu/recorded of the repository.
set -u
cd "$(dirname "$0")" || exit
if [ ! -x build/bin/warpmat-compare ]; then
  cmake -S source -B build -DWARPMAT_LLVM=OFF -DCMAKE_CXX_FLAGS=-O2 &&
    cmake --build build --parallel "$(nproc)" --target warpmat-compare || exit
fi

mkdir -p recorded
status=3 # a kernel has failed, and the card needs a new process
while [ $status = 3 ]; do
  build/bin/warpmat-compare record cases recorded/card.txt
  status=$?
done
[ $status = 0 ] || exit $status
build/bin/warpmat-compare check cases recorded/card.txt
status=$?

for script in time_*.sh; do
  if [ -f "$script" ]; then sh "$script" || status=1; fi
done
exit $status
