/* warpmat for C, and for languages that call C. Every function may be called from any thread.
 *
 * Options are pairs of strings that end with NULL, named and written as on the command line:
 *
 *     const char* options[] = {"target", "sm_90a", "emit", "ptx", NULL};
 *
 * A flag takes "1" or "0". New options and functions may come; what is here does not change. */
#ifndef WARPMAT_H
#define WARPMAT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

/* What a call gives. It is NULL only if memory has run out, which counts as a failure. */
typedef struct warpmat_result warpmat_result;

/* A number as `text`, such as "-3" or "1e-5", or else a dense row-major array, which the kernel
 * changes in place. With a `box` it is a tensor map of that array. */
typedef struct warpmat_argument {
  const char* text;
  void* data;
  const char* dtype; /* NumPy's kind and size: "f2", "i4", "u1", or "V2" for raw bits */
  size_t rank;
  const int64_t* shape;
  const int64_t* box;
  int64_t swizzle;
  const char* settings; /* NULL, or the rest as on the command line: "fill=nan:steps=2x1" */
} warpmat_argument;

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

const char* warpmat_version(void);

/* 0 for success, 1 for a fault in the input or its kernel, 2 for a wrong option or argument. */
int warpmat_status(const warpmat_result* result);
/* Followed by a zero byte. `size` may be NULL. It lives as long as the result. */
const char* warpmat_output(const warpmat_result* result, size_t* size);
/* Errors, warnings and notes, a line each. */
const char* warpmat_messages(const warpmat_result* result);
/* After warpmat_compile, the JSON that says how to launch the kernels. */
const char* warpmat_launch(const warpmat_result* result);
void warpmat_free(warpmat_result* result);

/* `name` appears in messages, and its extension gives the language: .mlir, .ll, .bc or .ptx. */
warpmat_result* warpmat_compile(const char* name, const void* source, size_t size,
                                const char* const* options);
warpmat_result* warpmat_check(const char* name, const void* source, size_t size,
                              const char* const* options);
/* The output is what the kernel printed. */
warpmat_result* warpmat_run(const char* name, const void* source, size_t size,
                            const warpmat_argument* arguments, size_t count,
                            const char* const* options);

/* The output is the MLIR of a product, from the options that describe one to `warpmat matmul`. */
warpmat_result* warpmat_matmul_source(const char* const* options);

/* The output is JSON, or for a layout whatever the option "format" says. */
warpmat_result* warpmat_list(const char* const* options);
warpmat_result* warpmat_show(const char* instruction, const char* const* options);
warpmat_result* warpmat_layout(const char* instruction, const char* operand,
                               const char* const* options);

#ifdef __cplusplus
}
#endif

#endif
