// The kernels behind CUB's device-wide algorithms. KERNEL names one of the functions.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

template <class T>
void radix_sort(void* scratch, size_t bytes, T* data, int n) {
  cub::DeviceRadixSort::SortKeys(scratch, bytes, data, data, n);
}

template <class T>
void scan(void* scratch, size_t bytes, T* data, int n) {
  cub::DeviceScan::ExclusiveSum(scratch, bytes, data, data, n);
}

auto* const instantiated = KERNEL;
