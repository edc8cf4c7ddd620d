cmake_minimum_required(VERSION 3.16)
project(rdma_write C)

# The program links the system's rdma-core, as it does in production.
find_package(Threads REQUIRED)
add_executable(rdma_write rdma_write.c)
target_link_libraries(rdma_write rdmacm ibverbs Threads::Threads)

# Only the tests know of Fauxband.
enable_testing()
find_package(Fauxband 0.1 REQUIRED)

function(add_emulated_test name)
  add_test(NAME ${name}
    COMMAND Fauxband::command run --timeout 1m ${ARGN} -- $<TARGET_FILE:rdma_write> 127.0.0.1)
endfunction()

add_emulated_test(makes_no_latent_mistake --check)
add_emulated_test(works_on_roce --profile roce)
add_emulated_test(survives_loss --fault "drop op=write every=7" --time-scale 0.01)
add_emulated_test(reports_a_dead_link --fault "drop op=write" --time-scale 0.01)
set_tests_properties(reports_a_dead_link PROPERTIES
  PASS_REGULAR_EXPRESSION "the transfer failed: transport retry counter exceeded")
