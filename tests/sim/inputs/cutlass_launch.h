// Prints the launch that CUTLASS would make: a line of options, a line for each tensor map, an
// empty line, and the bytes of the kernel's parameter. There array i has the address i << 44, and a
// tensor map holds "map" and the number of its line.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <cuda.h>

#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL

template <class T>
T* numbered(uintptr_t index) {
  return reinterpret_cast<T*>(index << 44);
}

inline std::string maps;

template <class Params>
void print(const Params& params, dim3 grid, dim3 cluster, dim3 block, size_t shared) {
  std::printf("--grid %u,%u,%u --cluster %u,%u --block %u --shared %zu\n%s\n", grid.x, grid.y,
              grid.z, cluster.x, cluster.y, block.x, shared, maps.c_str());
  std::fwrite(&params, sizeof params, 1, stdout);
}

template <class T>
std::string outermost_first(const T* numbers, unsigned count) {
  const std::string last = std::to_string(numbers[0]);
  return count == 1 ? last : outermost_first(numbers + 1, count - 1) + 'x' + last;
}

/// The line has the array, its sizes and strides, the type, and what `warpmat run` is to be told.
inline CUresult note_map(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                         const cuuint64_t* sizes, const cuuint64_t* strides, const std::string& box,
                         const cuuint32_t* steps, CUtensorMapSwizzle swizzle) {
  static int count = 0;
  *map = {};
  std::snprintf(reinterpret_cast<char*>(map), sizeof *map, "map %d", count++);
  maps += std::to_string(reinterpret_cast<uintptr_t>(address) >> 44) + ' ' +
          outermost_first(sizes, rank) + ' ' + outermost_first(strides, rank - 1) + ' ' +
          std::to_string(type) + " :box=" + box + ":steps=" + outermost_first(steps, rank) +
          ":swizzle=" + std::to_string(swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16 << swizzle) +
          '\n';
  return CUDA_SUCCESS;
}

// In place of the driver's.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  return note_map(map, type, rank, address, sizes, strides, outermost_first(box, rank), steps,
                  swizzle);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                 void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                 const int* lower, const int* upper, cuuint32_t channels,
                                 cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                 CUtensorMapFloatOOBfill) {
  const std::string box = std::to_string(pixels) + 'x' + std::to_string(channels) +
                          ":mode=im2col:lower=" + outermost_first(lower, rank - 2) +
                          ":upper=" + outermost_first(upper, rank - 2);
  return note_map(map, type, rank, address, sizes, strides, box, steps, swizzle);
}
