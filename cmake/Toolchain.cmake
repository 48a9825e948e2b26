# Unless a compiler was chosen, prefers the clang and lld of the LLVM that Weft links.

if(NOT (CMAKE_C_COMPILER OR CMAKE_CXX_COMPILER OR DEFINED ENV{CXX} OR CMAKE_TOOLCHAIN_FILE))
  find_program(WEFT_CLANG clang++-22)
  find_program(WEFT_LLD ld.lld-22)
  if(WEFT_CLANG)
    set(CMAKE_CXX_COMPILER ${WEFT_CLANG})
  endif()
  if(WEFT_CLANG AND WEFT_LLD)
    # The C compiler only compiles tests, and must know the same linker and sanitizers.
    string(REPLACE clang++-22 clang-22 CMAKE_C_COMPILER ${WEFT_CLANG})
    set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
    set(CMAKE_SHARED_LINKER_FLAGS_INIT -fuse-ld=lld)
  endif()
endif()
