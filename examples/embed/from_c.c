/* Multiplies two small matrices with the kernel that warpmat makes for an A100. */
#include <stdio.h>
#include <stdlib.h>
#include <warpmat/warpmat.h>

static warpmat_result* checked(warpmat_result* result) {
  fputs(warpmat_messages(result), stderr);
  if (warpmat_status(result) != 0) exit(1);
  return result;
}

int main(void) {
  const char* product[] = {"m", "2", "n", "2", "k", "2", "type", "f32", NULL};
  warpmat_result* source = checked(warpmat_matmul_source(product));
  size_t size;
  const char* text = warpmat_output(source, &size);

  float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, d[4];
  const int64_t shape[] = {2, 2};
  const warpmat_argument arguments[] = {
      {.data = a, .dtype = "f4", .rank = 2, .shape = shape},
      {.data = b, .dtype = "f4", .rank = 2, .shape = shape},
      {.data = d, .dtype = "f4", .rank = 2, .shape = shape},
  };
  const char* options[] = {"target", "sm_80", NULL};
  warpmat_free(checked(warpmat_run("product.mlir", text, size, arguments, 3, options)));
  warpmat_free(source);
  printf("%g %g %g %g\n", d[0], d[1], d[2], d[3]);
}
