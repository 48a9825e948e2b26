find_package(CLI11 REQUIRED)

# Parsing flags takes no time worth optimising, and CLI11 is slow to optimise.
add_library(WeftCommandLine OBJECT CommandLine.cpp Examples.cpp Flags.cpp)
target_compile_options(WeftCommandLine PRIVATE -O0)
target_link_libraries(WeftCommandLine PUBLIC WeftRuntime PRIVATE CLI11::CLI11)

add_executable(weft-run weft-run.cpp)
target_link_libraries(weft-run PRIVATE WeftCommandLine)

find_package(nlohmann_json REQUIRED)
add_executable(weft-ptx weft-ptx.cpp)
target_compile_options(weft-ptx PRIVATE -O0)
target_link_libraries(weft-ptx PRIVATE WeftRuntime nlohmann_json::nlohmann_json)

if(NOT WEFT_RUNTIME_ONLY)
  add_executable(weft weft.cpp)
  weft_use_mlir(weft)
  target_link_libraries(weft PRIVATE WeftCommandLine WeftDriver)

  foreach(tool weft-opt weft-lsp-server)
    add_executable(${tool} ${tool}.cpp)
    weft_use_mlir(${tool})
    target_link_libraries(${tool} PRIVATE WeftDriver)
  endforeach()
endif()
