#include <filesystem>

#include <gtest/gtest.h>

#include "support/error.h"
#include "support/files.h"

namespace warpmat {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "warpmat é XXXXXX";
    folder_ = mkdtemp(name.data());
  }
  void TearDown() override { fs::remove_all(folder_); }
  std::string path(const char* name) const { return folder_ / name; }
  long entries() const { return std::distance(fs::directory_iterator(folder_), {}); }

 private:
  fs::path folder_;
};

TEST_F(Files, AFailureLeavesEveryFileAsItWas) {
  write_file(path("kept"), "old");
  for (const std::string& bad : {path("no/such/folder"), std::string("/dev/full"), path(".")}) {
    const OutputFile files[] = {{path("kept"), "new"}, {path("added"), "new"}, {bad, "new"}};
    EXPECT_THROW(write_files(files), Error);
    EXPECT_EQ(read_file(path("kept")), "old");
    EXPECT_EQ(entries(), 1);
  }
}

TEST_F(Files, WritingKeepsLinksAndPermissions) {
  write_file(path("real"), "old");
  fs::permissions(path("real"), fs::perms::owner_all);
  fs::create_symlink("real", path("link"));
  write_file(path("link"), "new");
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(read_file(path("real")), "new");
  EXPECT_EQ(fs::status(path("real")).permissions(), fs::perms::owner_all);
}

TEST_F(Files, ASourceLosesItsByteOrderMark) {
  write_file(path("k.ll"), "\xEF\xBB\xBFtext");
  EXPECT_EQ(read_source(path("k.ll")).contents, "text");
}

TEST_F(Files, AnUnreadableFileIsNamedWithTheCause) {
  EXPECT_EQ(attempt([&] { return read_file(path("gone")); }).error().text(),
            path("gone") + ": error: cannot read the file: No such file or directory\n");
  EXPECT_FALSE(attempt([&] { return read_file(path(".")); }));
}

TEST(Diagnostic, PrintsWhatIsKnownOfThePlace) {
  const Diagnostic error{
      .where = {"k.ll", 3, 7}, .message = "bad", .notes = {{{"k.ll", 2}, "here"}, {{}, "try"}}};
  EXPECT_EQ(error.text(), "k.ll:3:7: error: bad\nk.ll:2: note: here\nnote: try\n");
}

TEST(Text, EditDistance) {
  EXPECT_EQ(edit_distance("kitten", "sitting"), 3);
  EXPECT_EQ(edit_distance("", "abc"), 3);
  EXPECT_EQ(edit_distance("abc", ""), 3);
}

}  // namespace
}  // namespace warpmat
