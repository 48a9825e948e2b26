# The one library whose interface stays the same between releases. It exports only weft.h.
weft_library(WeftC)
target_link_libraries(WeftC PRIVATE WeftRuntime)
target_include_directories(WeftC INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_options(WeftC PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(WeftC PROPERTIES OUTPUT_NAME weft SOVERSION 0)

# For a project that builds Weft as a part of itself.
add_library(Weft::Runtime ALIAS WeftC)
