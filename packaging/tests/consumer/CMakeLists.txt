cmake_minimum_required(VERSION 3.16)
project(consumer C)
enable_testing()

find_package(Fauxband 99 QUIET)
if(Fauxband_FOUND)
  message(FATAL_ERROR "A version that is too old was accepted")
endif()
find_package(Fauxband REQUIRED)

foreach(library fauxband verbs dat2 dat)
  add_executable(${library} probe.c)
  target_compile_definitions(${library} PRIVATE USE_${library})
  target_link_libraries(${library} Fauxband::${library})
  add_test(NAME ${library} COMMAND ${library})
endforeach()

fauxband_add_test(NAME words_stay_whole OPTIONS --device-name mine --fault "drop nth=1"
  COMMAND sh -c "ibv_devices | grep mine0 && test \"$0\" = 'a;b c'" "a;b c")
fauxband_add_test(NAME strict_fails_a_test_without_rdma OPTIONS --strict COMMAND verbs)
set_tests_properties(strict_fails_a_test_without_rdma PROPERTIES
  PASS_REGULAR_EXPRESSION "strict: no RDMA request completed")
