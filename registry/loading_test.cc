// Static registration: dat.conf, and the life of a provider's library.

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "base/testing/reference_dat.h"
#include "base/testing/stderr.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "registry/dat_api.h"

namespace fauxband::registry {
namespace {

using ::testing::HasSubstr;

constexpr DAT_RETURN kNotFound = Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
constexpr const char* kFake = "registry/testing/libfake.so";
constexpr int kDistinctKeys = 11;
constexpr const char* kConf = R"(
plain u2.0 nonthreadsafe default registry/testing/libfake.so f.1.0 "eth0 0" ""
this line is bad
newer u2.5 nonthreadsafe default registry/testing/libfake.so f.1.0 "" ""
newer u2.2 nonthreadsafe default registry/testing/libfake.so f.1.0 "" ""
fallback u2.0 nonthreadsafe default libabsent.so f.1.0 "" ""
fallback u2.0 nonthreadsafe default registry/testing/libfake.so f.1.0 unregistered ""
fallback u2.0 nonthreadsafe default registry/testing/libfake.so f.1.0 third ""
absent u2.0 nonthreadsafe default libabsent.so f.1.0 "" ""
maths u2.0 nonthreadsafe default libm.so.6 f.1.0 "" ""
forgetful u2.0 nonthreadsafe default registry/testing/libfake.so f.1.0 forgetful ""
safe u2.0 threadsafe default registry/testing/libfake.so f.1.0 "" ""
old u1.2 nonthreadsafe default registry/testing/libfake.so f.1.0 "" ""
reference u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "127.0.0.1 0" ""
portless u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "" ""
)";

bool FakeIsLoaded() {
  void* library = dlopen(kFake, RTLD_NOW | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  return library != nullptr;
}

DAT_RETURN Open(std::string name, DAT_IA_HANDLE* ia, int major = 2, int minor = 0, int length = 8) {
  DAT_EVD_HANDLE async_evd = nullptr;
  return dat_ia_openv(name.data(), length, &async_evd, ia, major, minor, DAT_FALSE);
}

void OpenAndClose(const char* name, int minor = 0) {
  DAT_IA_HANDLE ia = nullptr;
  ASSERT_EQ(Open(name, &ia, 2, minor), DAT_SUCCESS);
  EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
}

std::string WhyNot(const char* name, int major = 2, int minor = 0) {
  DAT_IA_HANDLE ia = nullptr;
  return StderrOf([&] { EXPECT_EQ(Open(name, &ia, major, minor), kNotFound); });
}

void UseConf() {
  const std::string path = testing::TempDir() + "/dat.conf";
  std::ofstream(path) << kConf;
  setenv("DAT_OVERRIDE", path.c_str(), 1);
}

class LoadingTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    UseConf();
    DAT_COUNT count = 0;
    dat_registry_list_providers(0, &count, nullptr);
  }
};

// REG-4
TEST_F(LoadingTest, LibraryLivesFromFirstOpenToLastClose) {
  DAT_IA_HANDLE first = nullptr;
  DAT_IA_HANDLE second = nullptr;
  EXPECT_EQ(StderrOf([&] { Open("plain", &first); }), "init plain 0 [eth0 0]\n");
  EXPECT_EQ(StderrOf([&] { Open("plain", &second); }), "");
  EXPECT_EQ(StderrOf([&] { dat_ia_close(first, DAT_CLOSE_ABRUPT_FLAG); }), "");
  EXPECT_EQ(StderrOf([&] { dat_ia_close(second, DAT_CLOSE_GRACEFUL_FLAG); }), "");
  EXPECT_TRUE(FakeIsLoaded());
  EXPECT_EQ(StderrOf([&] { dat_ia_close(second, DAT_CLOSE_ABRUPT_FLAG); }), "fini plain\n");
  EXPECT_FALSE(FakeIsLoaded());
}

TEST_F(LoadingTest, RefusedOpenIsExplainedAndUnloads) {
  DAT_IA_HANDLE ia = nullptr;
  EXPECT_THAT(
      StderrOf([&] { EXPECT_EQ(Open("plain", &ia, 2, 0, 0), BadArgument(DAT_INVALID_ARG2)); }),
      HasSubstr("answered DAT_INVALID_PARAMETER DAT_INVALID_ARG2\nfini plain\n"));
  EXPECT_FALSE(FakeIsLoaded());
}

// REG-2
TEST_F(LoadingTest, LowestMinorVersionThatIsHighEnoughServes) {
  EXPECT_THAT(StderrOf([] { OpenAndClose("newer", 0); }), HasSubstr("init newer 2"));
  EXPECT_THAT(StderrOf([] { OpenAndClose("newer", 5); }), HasSubstr("init newer 5"));
  EXPECT_THAT(WhyNot("newer", 2, 6), HasSubstr("wrong version"));
}

TEST_F(LoadingTest, EntriesWithOneKeyAreTriedInOrder) {
  EXPECT_EQ(StderrOf([] { OpenAndClose("fallback"); }),
            "init fallback 0 [unregistered]\n"
            "init fallback 0 [third]\nfini fallback\n");
}

TEST_F(LoadingTest, ProviderThatForgetsToUnregisterIsLoadedAfresh) {
  OpenAndClose("forgetful");
  EXPECT_THAT(StderrOf([] { OpenAndClose("forgetful"); }), HasSubstr("init forgetful"));
}

TEST_F(LoadingTest, FailedOpenSaysWhy) {
  EXPECT_THAT(WhyNot("plane"), HasSubstr("cannot open IA \"plane\": no such name in /"));
  EXPECT_THAT(WhyNot("plane"), HasSubstr("\"old\", \"plain\""));
  EXPECT_THAT(WhyNot("safe"),
              HasSubstr("wrong thread safety: the program asks for u2.0 "
                        "nonthreadsafe, and the name is registered as u2.0 threadsafe"));
  EXPECT_THAT(WhyNot("old"), HasSubstr("wrong version"));
  EXPECT_THAT(WhyNot("old", 1, 2), HasSubstr("only DAT 2 providers"));
  EXPECT_THAT(WhyNot("absent"), HasSubstr("dat.conf:9: libabsent.so: cannot open shared object"));
  EXPECT_THAT(WhyNot("maths"), HasSubstr("libm.so.6 is not a DAT provider"));
}

// With no adapter it cannot open, but an answer of its own shows that it was loaded and called.
TEST_F(LoadingTest, LoadsTheReferenceProvider) {
  SKIP_WITHOUT_REFERENCE_DAT();
  DAT_IA_HANDLE ia = nullptr;
  EXPECT_THAT(StderrOf([&] { Open("reference", &ia); }), HasSubstr("its provider answered"));
}

TEST_F(LoadingTest, SurvivesTheReferenceProviderRefusingItsInstanceData) {
  SKIP_WITHOUT_REFERENCE_DAT();
  EXPECT_THAT(WhyNot("portless"), HasSubstr("did not register the name"));
}

// REG-3
TEST_F(LoadingTest, ListsEachKeyOnce) {
  std::array<DAT_PROVIDER_INFO, kDistinctKeys> infos{};
  std::array<DAT_PROVIDER_INFO*, kDistinctKeys> list{};
  DAT_COUNT count = 0;
  EXPECT_EQ(dat_registry_list_providers(kDistinctKeys, &count, list.data()),
            BadArgument(DAT_INVALID_ARG3));
  for (int i = 0; i < kDistinctKeys; ++i) list[i] = &infos[i];
  EXPECT_EQ(dat_registry_list_providers(kDistinctKeys - 1, &count, list.data()),
            BadArgument(DAT_INVALID_ARG1));
  EXPECT_EQ(count, kDistinctKeys);
  EXPECT_STREQ(infos[0].ia_name, "");

  ASSERT_EQ(dat_registry_list_providers(kDistinctKeys, &count, list.data()), DAT_SUCCESS);
  EXPECT_STREQ(infos[1].ia_name, "newer");
  EXPECT_EQ(infos[1].dapl_version_minor, 5);
  EXPECT_EQ(infos[7].is_thread_safe, DAT_TRUE);
}

// EXT-2
TEST_F(LoadingTest, OpenQueryPassesTheNameAndHoldsTheLibrary) {
  DAT_HANDLE ia = nullptr;
  ASSERT_EQ(dat_extension_op(nullptr, DAT_OPEN_EXTENSION_BASE, "safe", &ia), DAT_SUCCESS);
  EXPECT_EQ(*static_cast<std::string*>(ia), "safe");
  EXPECT_TRUE(FakeIsLoaded());
  EXPECT_EQ(dat_extension_op(ia, DAT_CLOSE_EXTENSION_BASE), DAT_SUCCESS);
  EXPECT_FALSE(FakeIsLoaded());
  EXPECT_EQ(dat_extension_op(ia, DAT_CLOSE_EXTENSION_BASE), BadHandle(DAT_INVALID_HANDLE_IA));
  EXPECT_EQ(dat_extension_op(nullptr, DAT_OPEN_EXTENSION_BASE, "plane", &ia), kNotFound);
}

TEST_F(LoadingTest, ThreadsMayOpenAndCloseAtOnce) {
  StderrOf([] {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {
        for (int i = 0; i < 100; ++i) OpenAndClose("plain");
      });
    }
  });
  EXPECT_FALSE(FakeIsLoaded());
}

// The registry reads its file once, so these need a process of their own.
class FirstCallDeathTest : public testing::Test {
 protected:
  FirstCallDeathTest() { testing::GTEST_FLAG(death_test_style) = "threadsafe"; }

  static void ExitWithWhetherListingGives(DAT_RETURN expected) {
    DAT_COUNT count = 0;
    std::_Exit(dat_registry_list_providers(0, &count, nullptr) == expected ? 0 : 1);
  }
};

// REG-3
TEST_F(FirstCallDeathTest, UnreadableOverrideHasNoFallback) {
  setenv("DAT_OVERRIDE", "/no/dat.conf", 1);
  EXPECT_EXIT(ExitWithWhetherListingGives(Error(DAT_INTERNAL_ERROR)), testing::ExitedWithCode(0),
              "/no/dat.conf: No such file");
}

TEST_F(FirstCallDeathTest, BadLinesAreReported) {
  UseConf();
  EXPECT_EXIT(ExitWithWhetherListingGives(BadArgument(DAT_INVALID_ARG1)),
              testing::ExitedWithCode(0), "dat.conf:3: expected 8 fields");
}

}  // namespace
}  // namespace fauxband::registry
