# Makes the build folder a package, so that find_package(Weft) works from outside the tree.

add_library(WeftPlugin INTERFACE)
target_compile_features(WeftPlugin INTERFACE cxx_std_20)
target_link_libraries(WeftPlugin INTERFACE WeftPasses)
target_include_directories(WeftPlugin INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                           $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}> ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
set_target_properties(WeftPlugin PROPERTIES EXPORT_NAME Plugin)

set(WEFT_EXPORTS WeftPlugin WeftPasses WeftIR WeftTarget weft weft-opt)
export(TARGETS ${WEFT_EXPORTS} NAMESPACE Weft:: FILE ${PROJECT_BINARY_DIR}/WeftTargets.cmake)

include(CMakePackageConfigHelpers)
configure_file(cmake/WeftConfig.cmake.in WeftConfig.cmake @ONLY)
write_basic_package_version_file(WeftConfigVersion.cmake COMPATIBILITY SameMinorVersion)
