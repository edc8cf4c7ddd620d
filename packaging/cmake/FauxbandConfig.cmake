# find_package(Fauxband) defines:
#
#   Fauxband::command   The fauxband command, for add_test
#   Fauxband::fauxband  <fauxband/fauxband.h> and <fauxband/gtest.h>
#   Fauxband::verbs     libibverbs and librdmacm on the emulator
#   Fauxband::dat2      The DAT 2.0 registry
#   Fauxband::dat       DAT 1.2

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
set_target_properties(Fauxband::verbs PROPERTIES INTERFACE_LINK_LIBRARIES Fauxband::_rdmacm)

unset(_fauxband_prefix)
