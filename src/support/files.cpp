#include "support/files.h"

#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <random>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/error.h"

namespace warpmat {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(std::string_view verb, const std::string& path) {
  const char* cause = std::strerror(errno);
  fail({path == "-" ? "" : path}, "cannot {} {}: {}", verb,
       path != "-"      ? "the file"
       : verb == "read" ? "standard input"
                        : "standard output",
       cause);
}

/// An open file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  int number() const { return number_; }

 private:
  int number_;
};

void write_all(const Descriptor& to, const OutputFile& file) {
  if (to.number() < 0) fail_to("write", file.path);
  for (std::string_view rest = file.contents; !rest.empty();) {
    const ssize_t written = write(to.number(), rest.data(), rest.size());
    if (written < 0 && errno != EINTR) fail_to("write", file.path);
    if (written > 0) rest.remove_prefix(written);
  }
}

/// A file's new contents, kept beside it until `commit` renames them over it.
class Replacement {
 public:
  explicit Replacement(const OutputFile& file) : file_(file) {
    std::error_code no_such_folder;
    // A link keeps pointing at it.
    target_ = fs::weakly_canonical(fs::absolute(file.path, no_such_folder), no_such_folder);
    if (target_.empty()) target_ = file.path;
    draft_ = target_.parent_path() / formatted(".warpmat-{:08x}", std::random_device()());
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() { unlink(draft_.c_str()); }

  void write() const {
    const Descriptor draft(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    write_all(draft, file_);
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(draft.number(), old.st_mode);
  }

  void commit() const {
    if (rename(draft_.c_str(), target_.c_str()) != 0) fail_to("write", file_.path);
  }

  const fs::path& target() const { return target_; }

 private:
  const OutputFile& file_;
  fs::path target_, draft_;
};

bool can_replace(const std::string& path) {
  struct stat status{};
  return path != "-" && (stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode));
}

}  // namespace

std::string read_file(const std::string& path) {
  const Descriptor from(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (from.number() < 0 || fstat(from.number(), &status) != 0) fail_to("read", path);

  std::string bytes(status.st_size + 1, '\0');  // one more, to meet the end without growing
  for (size_t filled = 0;;) {
    if (filled == bytes.size()) bytes.resize(2 * filled + BUFSIZ);
    const ssize_t got = read(from.number(), bytes.data() + filled, bytes.size() - filled);
    if (got < 0 && errno != EINTR) fail_to("read", path);
    if (got > 0) filled += got;
    if (got == 0) {
      bytes.resize(filled);
      return bytes;
    }
  }
}

Source read_source(const std::string& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  Source source{.name = path == "-" ? "<stdin>" : path, .contents = read_file(path)};
  if (source.contents.starts_with(byte_order_mark))
    source.contents.erase(0, byte_order_mark.size());
  return source;
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  std::error_code absent;
  if (output != "-" && fs::is_regular_file(output, absent) && fs::equivalent(input, output, absent))
    refuse("{} is an input file, which is never written", output);
}

void write_files(std::span<const OutputFile> files) {
  std::deque<Replacement> replacements;
  std::vector<const OutputFile*> streams;
  for (const OutputFile& file : files) {
    if (can_replace(file.path)) {
      const Replacement& added = replacements.emplace_back(file);
      if (std::ranges::count(replacements, added.target(), &Replacement::target) > 1)
        refuse("two outputs name the same file, {}", file.path);
      added.write();
    } else {
      streams.push_back(&file);
    }
  }
  for (const OutputFile* file : streams) {
    const bool standard = file->path == "-";
    write_all(
        Descriptor(standard ? dup(STDOUT_FILENO) : open(file->path.c_str(), O_WRONLY | O_CLOEXEC)),
        *file);
  }
  for (const Replacement& replacement : replacements) replacement.commit();
}

void write_file(const std::string& path, std::string_view contents) {
  const OutputFile file{.path = path, .contents = contents};
  write_files({&file, 1});
}

}  // namespace warpmat
