// A libcuda.so.1 for tests. It is compiled against NVIDIA's cuda.h, so it reads every argument as
// the real driver declares it, and it runs a launch by calling `warpmat run --on sim`.
//   MOCK_CARDS    the sm of each card, such as "80 90"
//   MOCK_WARPMAT  the program
//   MOCK_FOLDER   for its files
//   MOCK_WRONG    a kernel whose PTX has this text gets a bit of its last array flipped
//   MOCK_FAILS    one whose PTX has this text fails, and so does every call after it
// A launch that is captured in a graph is not run. It counts a microsecond for each of its blocks.
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include <cuda.h>

namespace {

struct Allocation {
  std::string bytes;
  std::string descr = "|u1", shape, map;  ///< as a tensor map has said
};

struct State {
  std::map<CUdeviceptr, Allocation> memory;
  std::string ptx, kernel;
  CUdevice device = -1;
  std::map<std::string, unsigned> shared_limits;  ///< an entry is the handle of its function
  bool is_capturing = false;
  float graph_milliseconds = 0, clock = 0;
  CUdeviceptr next_address = CUdeviceptr{0x7e57} << 32;
  bool has_failed = false;
};

State& state() {
  static State only;
  return only;
}

using Function = std::pair<const std::string, unsigned>;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool ptx_has(const char* name) {
  return !setting(name).empty() && state().ptx.find(setting(name)) != std::string::npos;
}

std::vector<int> cards() {
  std::vector<int> all;
  std::istringstream words(setting("MOCK_CARDS"));
  for (int sm = 0; words >> sm;) all.push_back(sm);
  return all;
}

std::string sizes(unsigned x, unsigned y, unsigned z) {
  return std::to_string(x) + ',' + std::to_string(y) + ',' + std::to_string(z);
}

/// Of the kernel's parameters, in bytes.
std::vector<size_t> parameter_sizes() {
  const std::string& ptx = state().ptx;
  const size_t start = ptx.find('(', ptx.find(".entry " + state().kernel));
  std::istringstream list(ptx.substr(start, ptx.find(')', start) - start));
  std::vector<size_t> all;
  for (std::string one; std::getline(list, one, ',');) {
    const size_t bracket = one.find('[');
    all.push_back(bracket != one.npos           ? std::stoul(one.substr(bracket + 1))
                  : one.find("64 ") != one.npos ? 8
                                                : 4);
  }
  return all;
}

constexpr size_t header_bytes = 128;

void save(const std::string& path, const Allocation& array) {
  std::string header = "{'descr': '" + array.descr + "', 'fortran_order': False, 'shape': (" +
                       (array.map.empty() ? std::to_string(array.bytes.size()) : array.shape) +
                       ",)}";
  header.resize(header_bytes - 10, ' ');
  std::ofstream(path) << std::string("\x93NUMPY\1\0\x76\0", 10) << header << array.bytes;
}

/// The words of a command line for the parameters, and the allocation behind each --save.
class Words {
 public:
  void add(const std::string& bytes) {
    CUdeviceptr number = 0;
    bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
    if (bytes.size() <= sizeof number) {
      if (!add_pointer("", number)) add_word(std::to_string(number));
      return;
    }
    save(path(), {bytes});
    add_word(path());
    for (size_t at = 0; at + sizeof number <= bytes.size(); at += sizeof number) {
      bytes.copy(reinterpret_cast<char*>(&number), sizeof number, at);
      add_pointer('@' + std::to_string(at) + '=', number);
    }
  }

  std::string text;
  std::vector<std::pair<Allocation*, std::string>> saved;

 private:
  std::string path() const {
    return setting("MOCK_FOLDER") + '/' + std::to_string(count_) + ".npy";
  }

  void add_word(const std::string& word) {
    text += ' ' + word;
    ++count_;
  }

  /// An encoded tensor map starts with the address of its array.
  bool add_pointer(const std::string& prefix, CUdeviceptr address) {
    const auto found = state().memory.find(address);
    if (found == state().memory.end()) return false;
    if (found->second.bytes.size() == sizeof(CUtensorMap)) {
      std::memcpy(&address, found->second.bytes.data(), sizeof address);
      if (add_pointer(prefix, address)) return true;
    }
    save(path(), found->second);
    saved.emplace_back(&found->second, path() + ".out");
    text += " --save " + std::to_string(count_) + '=' + path() + ".out";
    add_word(prefix + path() + found->second.map);
    return true;
  }

  int count_ = 0;
};

template <class T>
std::string outermost_first(const T* numbers, size_t count) {
  const std::string last = std::to_string(numbers[0]);
  return count == 1 ? last : outermost_first(numbers + 1, count - 1) + 'x' + last;
}

CUresult encode(CUtensorMap* map, CUtensorMapDataType type, std::span<const cuuint64_t> extents,
                void* address, const cuuint64_t* strides, const std::string& box,
                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                CUtensorMapSwizzle swizzle, CUtensorMapFloatOOBfill fill) {
  struct Type {
    std::string descr, setting;
    cuuint64_t bits;
  };
  const std::map<int, Type> types{
      {CU_TENSOR_MAP_DATA_TYPE_UINT8, {"|u1", "", 8}},
      {CU_TENSOR_MAP_DATA_TYPE_UINT16, {"<u2", "", 16}},
      {CU_TENSOR_MAP_DATA_TYPE_UINT32, {"<u4", "", 32}},
      {CU_TENSOR_MAP_DATA_TYPE_INT32, {"<i4", "", 32}},
      {CU_TENSOR_MAP_DATA_TYPE_FLOAT16, {"<f2", "", 16}},
      {CU_TENSOR_MAP_DATA_TYPE_FLOAT32, {"<f4", "", 32}},
      {CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, {"|V2", "", 16}},
      {CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, {"<f4", ":type=tf32", 32}},
      {CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, {"|u1", ":type=b4x16_p64", 4}},
      {CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B, {"|u1", ":type=b6x16_p32", 6}}};
  const std::map<int, std::string> swizzles{
      {CU_TENSOR_MAP_SWIZZLE_NONE, "0"},
      {CU_TENSOR_MAP_SWIZZLE_32B, "32"},
      {CU_TENSOR_MAP_SWIZZLE_64B, "64"},
      {CU_TENSOR_MAP_SWIZZLE_128B, "128"},
      {CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B, "128:atom=32"},
      {CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B, "128:atom=32flip"},
      {CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B, "128:atom=64"}};
  const auto& [descr, setting, bits] = types.at(type);
  Allocation& array = state().memory.at(reinterpret_cast<CUdeviceptr>(address));
  array.descr = descr;
  array.map = ":box=" + box + ":swizzle=" + swizzles.at(swizzle) + setting +
              ":steps=" + outermost_first(steps, extents.size()) +
              (fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ? "" : ":fill=nan");
  cuuint64_t stride = extents[0] * bits / 8;
  array.shape = std::to_string(stride / (descr[2] - '0'));
  bool is_dense = interleave == CU_TENSOR_MAP_INTERLEAVE_NONE;
  for (size_t i = 1; i < extents.size(); stride *= extents[i++]) {
    is_dense &= strides[i - 1] == stride;
    array.shape.insert(0, std::to_string(extents[i]) + ',');
  }
  *map = {{reinterpret_cast<cuuint64_t>(address)}};
  return is_dense && reinterpret_cast<uintptr_t>(map) % 64 == 0 ? CUDA_SUCCESS
                                                                : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned) { return cards().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult status, const char** text) {
  *text = status == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "a mock error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = static_cast<int>(cards().size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Mock %d", cards().at(device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  const bool is_major = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
  *value = is_major ? cards().at(device) / 10 : cards().at(device) % 10;
  return is_major || which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(&state());
  state().device = device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return context != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxSynchronize() {
  return state().has_failed ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule*, const void* image, unsigned count, CUjit_option* options,
                            void** values) {
  state().ptx = static_cast<const char*>(image);
  const int wanted = std::stoi(state().ptx.substr(state().ptx.find(".target sm_") + 11));
  if (wanted <= cards().at(state().device)) return cuCtxSynchronize();
  std::map<CUjit_option, void*> given;
  for (unsigned i = 0; i < count; ++i) given[options[i]] = values[i];
  std::snprintf(static_cast<char*>(given.at(CU_JIT_ERROR_LOG_BUFFER)),
                reinterpret_cast<size_t>(given.at(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)),
                "the card is too old");
  return CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function =
      reinterpret_cast<CUfunction>(&*state().shared_limits.insert_or_assign(name, 48 * 1024).first);
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  if (which == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) return CUDA_SUCCESS;
  reinterpret_cast<Function*>(function)->second = value;
  return which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  *address = state().next_address += CUdeviceptr{1} << 32;
  state().memory[*address].bytes.resize(size);
  return size > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree(CUdeviceptr address) {
  return state().memory.erase(address) > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  std::memcpy(state().memory.at(to).bytes.data(), from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  state().memory.at(from).bytes.copy(static_cast<char*>(to), size);
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  return encode(map, type, {extents, rank}, address, strides, outermost_first(box, rank), steps,
                interleave, swizzle, fill);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                 void* address, const cuuint64_t* extents,
                                 const cuuint64_t* strides, const int* lower, const int* upper,
                                 cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  const std::string box = std::to_string(pixels) + 'x' + std::to_string(channels) +
                          ":mode=im2col:lower=" + outermost_first(lower, rank - 2) +
                          ":upper=" + outermost_first(upper, rank - 2);
  return encode(map, type, {extents, rank}, address, strides, box, steps, interleave, swizzle,
                fill);
}

CUresult cuTensorMapEncodeIm2colWide(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                     void* address, const cuuint64_t* extents,
                                     const cuuint64_t* strides, int lower, int upper,
                                     cuuint32_t channels, cuuint32_t pixels,
                                     const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                     CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle,
                                     CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  const std::string box = std::to_string(pixels) + 'x' + std::to_string(channels) +
                          (mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W ? ":mode=w" : ":mode=w128") +
                          ":lower=" + std::to_string(lower) + ":upper=" + std::to_string(upper);
  return encode(map, type, {extents, rank}, address, strides, box, steps, interleave, swizzle,
                fill);
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  *stream = reinterpret_cast<CUstream>(&state());
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  state().is_capturing = true;
  state().graph_milliseconds = 0;
  return stream != nullptr && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamEndCapture(CUstream, CUgraph*) {
  state().is_capturing = false;
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec, CUstream) {
  state().clock += state().graph_milliseconds;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = reinterpret_cast<CUevent>(new float);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
  *reinterpret_cast<float*>(event) = state().clock;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete reinterpret_cast<float*>(event);
  return CUDA_SUCCESS;
}

// Drivers before CUDA 12.8 have only the first version.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  *milliseconds = *reinterpret_cast<float*>(stop) - *reinterpret_cast<float*>(start);
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent) { return CUDA_SUCCESS; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec*, CUgraph, unsigned long long) {
  return CUDA_SUCCESS;
}
CUresult cuGraphDestroy(CUgraph) { return CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec) { return CUDA_SUCCESS; }
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** extra) {
  const auto& [name, shared_limit] = *reinterpret_cast<Function*>(function);
  if (config->sharedMemBytes > shared_limit || extra != nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (state().is_capturing) {
    state().graph_milliseconds += 0.001F * config->gridDimX;
    return config->hStream != nullptr ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  }
  state().kernel = name;
  const size_t target = state().ptx.find(".target ") + 8;
  std::string chip = state().ptx.substr(target, state().ptx.find_first_of(",\n", target) - target);
  if (chip.back() != 'a') chip = "sm_" + std::to_string(cards().at(state().device));
  const std::string file = setting("MOCK_FOLDER") + "/k.ptx";
  std::ofstream(file) << state().ptx;

  std::string command = setting("MOCK_WARPMAT") + " run --on sim " + file + " -t " + chip +
                        " --kernel " + state().kernel + " --grid " +
                        sizes(config->gridDimX, config->gridDimY, config->gridDimZ) + " --block " +
                        sizes(config->blockDimX, config->blockDimY, config->blockDimZ) +
                        " --shared " + std::to_string(config->sharedMemBytes);
  bool is_cooperative = false;
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      is_cooperative = config->attrs[i].value.cooperative != 0;
      continue;
    }
    if (config->attrs[i].id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      return CUDA_ERROR_INVALID_VALUE;
    const auto [x, y, z] = config->attrs[i].value.clusterDim;
    command += " --cluster " + sizes(x, y, z);
  }
  Words words;
  for (const size_t size : parameter_sizes())
    words.add({static_cast<const char*>(*parameters++), size});
  command += words.text + " 2>/dev/null";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  state().has_failed =
      status != 0 || ptx_has("MOCK_FAILS") || (ptx_has("%envreg2") && !is_cooperative);
  for (const auto& [array, path] : words.saved) {
    std::ifstream(path).seekg(header_bytes).read(array->bytes.data(), std::ssize(array->bytes));
  }
  if (ptx_has("MOCK_WRONG")) words.saved.back().first->bytes[0] ^= 1;
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
