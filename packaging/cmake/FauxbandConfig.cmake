# find_package(Fauxband) defines:
#
#   Fauxband::command   The fauxband command, for add_test
#   Fauxband::fauxband  <fauxband/fauxband.h> and <fauxband/gtest.h>
#   Fauxband::verbs     libibverbs and librdmacm on the emulator
#   Fauxband::dat2      DAT 2.0
#   Fauxband::dat       DAT 1.2
#   fauxband_add_test   Runs any test under Fauxband

# fauxband_add_test(NAME name [EXPLORE] [OPTIONS option...] COMMAND program [argument...]
#                   [WORKING_DIRECTORY folder])
#
# As add_test, with `fauxband run OPTIONS --` or `fauxband explore OPTIONS --` before the command.
function(fauxband_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg EXPLORE "NAME;WORKING_DIRECTORY" "OPTIONS;COMMAND")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fauxband_add_test needs NAME and COMMAND, and options only after OPTIONS")
  endif()
  set(verb run)
  if(arg_EXPLORE)
    set(verb explore)
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  # Not with list(), which would split an argument such as "verbs;ofi_rxm".
  string(REGEX MATCH "^[^;]*" program "${arg_COMMAND}")
  if(TARGET "${program}")
    string(LENGTH "${program}" length)
    string(SUBSTRING "${arg_COMMAND}" ${length} -1 arguments)
    set(arg_COMMAND "$<TARGET_FILE:${program}>${arguments}")
  endif()
  add_test(NAME "${arg_NAME}" WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"
    COMMAND Fauxband::command ${verb} ${arg_OPTIONS} -- ${arg_COMMAND})
endfunction()

if(TARGET Fauxband::command)
  return()
endif()

function(_fauxband_import_library name file)
  add_library(Fauxband::${name} SHARED IMPORTED)
  get_filename_component(soname "${file}" NAME)
  set_target_properties(Fauxband::${name} PROPERTIES
    IMPORTED_LOCATION "${_fauxband_prefix}/lib/fauxband/${file}"
    IMPORTED_SONAME "${soname}"
    INTERFACE_INCLUDE_DIRECTORIES "${_fauxband_prefix}/include")
endfunction()

# The real path, since CMake may have found this file through the link from /lib to /usr/lib.
get_filename_component(_fauxband_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_fauxband_prefix "${_fauxband_prefix}/../../.." ABSOLUTE)

add_executable(Fauxband::command IMPORTED)
set_target_properties(Fauxband::command PROPERTIES
  IMPORTED_LOCATION "${_fauxband_prefix}/bin/fauxband")
_fauxband_import_library(fauxband libfauxband.so.0)
_fauxband_import_library(dat2 libdat2.so.2)
_fauxband_import_library(dat libdat.so.1)
_fauxband_import_library(_rdmacm verbs/librdmacm.so.1)
_fauxband_import_library(verbs verbs/libibverbs.so.1)
set_property(TARGET Fauxband::dat2 APPEND PROPERTY
  INTERFACE_INCLUDE_DIRECTORIES "${_fauxband_prefix}/include/fauxband/udapl")
set_target_properties(Fauxband::verbs PROPERTIES INTERFACE_LINK_LIBRARIES Fauxband::_rdmacm)

unset(_fauxband_prefix)
