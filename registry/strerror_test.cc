#include "gtest/gtest.h"
#include "registry/dat_api.h"

namespace fauxband::registry {
namespace {

// GEN-5
TEST(StrerrorTest, NamesEveryTypeAndSubtype) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  for (DAT_RETURN code = DAT_SUCCESS; code <= DAT_COMM_NOT_SUPPORTED; code += DAT_ABORT) {
    EXPECT_EQ(dat_strerror(code, &type, &subtype), DAT_SUCCESS) << code;
  }
  for (DAT_RETURN code = 0; code <= DAT_THREAD_SAFETY_NOT_FOUND; ++code) {
    EXPECT_EQ(dat_strerror(code, &type, &subtype), DAT_SUCCESS) << code;
  }
  ASSERT_EQ(dat_strerror(Error(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE), &type, &subtype),
            DAT_SUCCESS);
  EXPECT_STREQ(type, "DAT_INVALID_STATE");
  EXPECT_STREQ(subtype, "DAT_INVALID_STATE_SRQ_IN_USE");
  EXPECT_EQ(dat_strerror(0x01230000, &type, &subtype), BadArgument(DAT_INVALID_ARG1));
  EXPECT_EQ(dat_strerror(0x1234, &type, &subtype), BadArgument(DAT_INVALID_ARG1));
  EXPECT_EQ(dat_strerror(0, nullptr, &subtype), BadArgument(DAT_INVALID_ARG2));
}

}  // namespace
}  // namespace fauxband::registry
