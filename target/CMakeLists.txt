weft_library(WeftTarget)

find_package(tomlplusplus REQUIRED)
target_link_libraries(WeftTarget PRIVATE tomlplusplus::tomlplusplus)

file(CONFIGURE OUTPUT Version.h CONTENT "#pragma once\n#define WEFT_VERSION \"@PROJECT_VERSION@\"\n")

# Each description in chips/ is built in, as a string literal.
file(GLOB chips CONFIGURE_DEPENDS chips/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${chips})
foreach(chip ${chips})
  file(READ ${chip} description)
  string(APPEND literals "R\"toml(${description})toml\",\n")
endforeach()
file(CONFIGURE OUTPUT BuiltInChips.inc CONTENT "@literals@" @ONLY)

# The .weft format: a FlatBuffers header, and zlib's checksum.
find_package(ZLIB REQUIRED)
find_program(FLATC flatc REQUIRED)
add_custom_command(
  OUTPUT Executable_generated.h
  COMMAND ${FLATC} --cpp ${CMAKE_CURRENT_SOURCE_DIR}/Executable.fbs
  DEPENDS Executable.fbs)
target_sources(WeftTarget PRIVATE Executable_generated.h)
target_link_libraries(WeftTarget PRIVATE ZLIB::ZLIB)
