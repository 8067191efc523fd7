// The shared library, as a program that embeds it sees it.
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "warpmat/catalog.h"
#include "warpmat/check.h"
#include "warpmat/matmul.h"
#include "warpmat/run.h"
#include "warpmat/warpmat.h"

namespace warpmat {
namespace {

using testing::HasSubstr;

constexpr const char* mma = "mma.m16n8k16.row.col.f32.f16.f16.f32";

Source example() {
  std::ostringstream text;
  text << std::ifstream(WARPMAT_SOURCE_DIR "/examples/matmul.mlir").rdbuf();
  return {"matmul.mlir", text.str()};
}

/// It overflows the stack of MLIR's parser.
Source nested() { return {"deep.mlir", "#a = " + std::string(1 << 20, '[')}; }

/// The one element of a product of `k` ones by `k` twos.
float dot(const std::string& target, long k) {
  std::vector<float> a(k, 1), b(k, 2), d(1);
  const auto array = [](std::vector<float>& numbers, std::vector<long> shape) {
    return Array{"", "f4", std::move(shape), std::as_writable_bytes(std::span(numbers))};
  };
  const std::vector<Argument> arguments{array(a, {1, k}), array(b, {k, 1}), array(d, {1, 1})};
  EXPECT_TRUE(run(*source_of({.m = 1, .n = 1, .k = k, .type = "f32"}), arguments,
                  {.target = target, .device = Device::simulator}));
  return d[0];
}

TEST(Library, AnswersFromTheCatalogue) {
  Result<std::vector<Instruction>> best =
      list_instructions({.target = "sm_80", .type = "f16,f16,f32", .best = true});
  ASSERT_TRUE(best);
  ASSERT_EQ(best->size(), 1);
  EXPECT_EQ(best->front().name, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32");
  EXPECT_EQ(best->front().targets.front(), "sm_80");
  const ElementPlace last = layout_of({mma, "d"})->back();
  EXPECT_EQ(std::tuple(last.row, last.col, last.lane, last.reg), std::tuple(15, 7, 31, 3));
  EXPECT_THAT(instruction_json("mma.m16n8k17.row.col.f32.f16.f16.f32").error().text(),
              HasSubstr("m16n8k16"));
  EXPECT_EQ(layout_of({.name = mma, .operand = "a", .swizzle = "x"}).error().blame,
            Diagnostic::Blame::request);
}

TEST(Library, ServesManyThreadsAtOnceOfWhichSomeFail) {
  const std::string alone = compile(example(), {.target = "sm_80"})->code;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      for (int round = 0; round < 3; ++round) {
        EXPECT_EQ(compile(example(), {.target = "sm_80"})->code, alone);
        EXPECT_FALSE(compile({"bad.ll", "define"}, {.target = "sm_80"}));
        EXPECT_TRUE(find_faults(example(), {.target = "gfx942"})->errors.empty());
        EXPECT_EQ(dot(i % 2 == 0 ? "sm_90a" : "gfx1100", 50 + i), 100 + 2 * i);
        EXPECT_FALSE(instruction_json("v_mfma_f32_32x32x9_f16"));
      }
    });
  }
}

// In a process of its own, since what a crashed compile held is not freed.
TEST(LibraryDeathTest, SurvivesACrashInMlirOnAnyThread) {
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer does not survive the end of a stack";
#endif
  int refusals = 0;
  const auto crash = [&] {
    refusals +=
        testing::Value(compile(nested(), {.target = "sm_80"}).error().message, HasSubstr("nested"));
  };
  const auto go_on = [&] {
    std::jthread(crash).join();
    crash();
    std::_Exit(compile(example(), {.target = "sm_80"}) ? refusals : 0);
  };
  EXPECT_EXIT(go_on(), testing::ExitedWithCode(2), "");
}

TEST(Library, LeavesTheHostItsOwnSignals) {
  static std::atomic<int> heard = 0;
  const auto before = std::signal(SIGTRAP, [](int) { ++heard; });
  std::atomic<bool> is_done = false;
  std::jthread compiler([&] {
    for (int i = 0; i < 10; ++i) EXPECT_TRUE(compile(example(), {.target = "sm_80"}));
    is_done = true;
  });
  int raised = 0;
  for (; !is_done; ++raised) std::raise(SIGTRAP);
  compiler.join();
  std::raise(SIGTRAP);
  EXPECT_EQ(heard, raised + 1);
  std::signal(SIGTRAP, before);
}

struct Answer {
  explicit Answer(warpmat_result* result)
      : status(warpmat_status(result)),
        output(warpmat_output(result, nullptr)),
        messages(warpmat_messages(result)) {
    warpmat_free(result);
  }

  int status;
  std::string output, messages;
};

TEST(C, AnswersFromTheCatalogue) {
  const char* best[] = {"target", "gfx942", "type", "bf16", "best", "1", nullptr};
  EXPECT_THAT(Answer(warpmat_list(best)).output, HasSubstr("v_mfma_f32_32x32x8_bf16"));
  EXPECT_EQ(Answer(warpmat_show(mma, nullptr)).output, *instruction_json(mma));
  const char* modified[] = {"set", "cbsz=2", "set", "abid=1", "format", "csv", nullptr};
  EXPECT_EQ(
      Answer(warpmat_layout("v_mfma_f32_16x16x4_4b_f16", "a", modified)).output,
      *draw_layout({"v_mfma_f32_16x16x4_4b_f16", "a", {}, {{"cbsz", 2}, {"abid", 1}}}, "csv"));
}

TEST(C, RefusesWhatIsWrongWithItsStatus) {
  const auto compiled = [](const std::string& text, std::vector<const char*> options) {
    options.push_back(nullptr);
    return Answer(warpmat_compile("k.mlir", text.data(), text.size(), options.data()));
  };
  const std::string good = example().contents;
  EXPECT_EQ(compiled(good, {"target", "sm_80"}).status, 0);
  EXPECT_EQ(compiled(good.substr(0, 900), {"target", "sm_80"}).status, 1);
  EXPECT_EQ(compiled(good, {}).status, 2);
  EXPECT_THAT(compiled(good, {"target"}).messages, HasSubstr("has no value"));
  EXPECT_THAT(compiled(good, {"chip", "sm_80"}).messages, HasSubstr("there are target, ptx"));
  EXPECT_THAT(compiled(good, {"tf32", "yes"}).messages, HasSubstr("1 or 0"));
  EXPECT_THAT(compiled(good, {"emit", "exe"}).messages, HasSubstr("nvvm, llvm"));
  EXPECT_EQ(Answer(warpmat_check(nullptr, nullptr, 0, nullptr)).status, 2);
  const warpmat_argument nothing{};
  EXPECT_EQ(Answer(warpmat_run("k.mlir", good.data(), good.size(), &nothing, 1, nullptr)).status,
            2);
  EXPECT_EQ(Answer(nullptr).status, 1);
}

}  // namespace
}  // namespace warpmat
