// The build step that expands the families into the constant tables of rows.h.
#include <cstdio>

#include "catalog/declare/family.h"
#include "catalog/expand/expand.h"
#include "catalog/expand/write_tables.h"
#include "support/error.h"
#include "support/files.h"

int main(int argc, char** argv) try {
  using namespace warpmat::catalog;
  if (argc != 2) warpmat::refuse("usage: warpmat-expand OUT.cpp");
  const Families families;
  warpmat::write_file(argv[1], write_tables(expand(families)));
  return 0;
} catch (const warpmat::Error& error) {
  std::fputs(error.diagnostic.text().c_str(), stderr);
  return 1;
}
