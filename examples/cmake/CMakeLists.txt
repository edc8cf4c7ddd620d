cmake_minimum_required(VERSION 3.16)
project(rdma_write C)

# The program links the system's rdma-core, as it does in production.
find_package(Threads REQUIRED)
add_executable(rdma_write rdma_write.c)
target_link_libraries(rdma_write rdmacm ibverbs Threads::Threads)

# Only the tests know of Fauxband.
enable_testing()
find_package(Fauxband 0.2 REQUIRED)

set(program rdma_write 127.0.0.1)
set(always --strict --timeout 1m)
fauxband_add_test(NAME makes_no_latent_mistake COMMAND ${program} OPTIONS ${always} --check)
fauxband_add_test(NAME works_on_roce COMMAND ${program} OPTIONS ${always} --profile roce)
fauxband_add_test(NAME survives_loss COMMAND ${program}
  OPTIONS ${always} --fault "drop op=write every=7" --time-scale 0.01)
fauxband_add_test(NAME reports_a_dead_link COMMAND ${program}
  OPTIONS --timeout 1m --fault "drop op=write" --time-scale 0.01)
fauxband_add_test(NAME has_no_race EXPLORE COMMAND ${program} OPTIONS --runs 5)
set_tests_properties(reports_a_dead_link PROPERTIES
  PASS_REGULAR_EXPRESSION "the transfer failed: transport retry counter exceeded")
