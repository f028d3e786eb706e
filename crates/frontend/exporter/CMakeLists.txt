# Configured by ../build.rs, which takes the LLVM_* and CLANG_* values from llvm-config.
cmake_minimum_required(VERSION 3.16)
project(gradsmith-exporter LANGUAGES CXX)

# The time goes to Clang's libraries, so optimising harder would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE -O1)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gradsmith-exporter ${sources})
set_target_properties(gradsmith-exporter PROPERTIES
  CXX_STANDARD 17
  CXX_STANDARD_REQUIRED ON
  CXX_EXTENSIONS OFF
  # One translation unit, so that Clang's headers are parsed once.
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(gradsmith-exporter SYSTEM PRIVATE "${LLVM_INCLUDE_DIR}")

if(SELF_CONTAINED)
  # The linker takes from the archives only what is used. It then needs nothing of the system's but the C library.
  file(GLOB archives "${LLVM_LIBRARY_DIR}/libclang[A-Z]*.a" "${LLVM_LIBRARY_DIR}/libLLVM[A-Z]*.a")
  target_link_libraries(gradsmith-exporter PRIVATE -Wl,--start-group ${archives} -Wl,--end-group
    "${LLVM_LIBRARY_DIR}/libz.a" "${LLVM_LIBRARY_DIR}/libzstd.a" pthread dl rt)
  target_link_options(gradsmith-exporter PRIVATE -static-libstdc++ -static-libgcc -no-pie -s -Wl,--gc-sections)
else()
  target_link_libraries(gradsmith-exporter PRIVATE "${CLANG_LIBRARY}" "${LLVM_LIBRARY}")
  set_target_properties(gradsmith-exporter PROPERTIES INSTALL_RPATH "${LLVM_LIBRARY_DIR}")
endif()

# Inline code from LLVM's headers must be compiled as the libraries were.
if(NOT LLVM_HAS_RTTI)
  target_compile_options(gradsmith-exporter PRIVATE -fno-rtti)
endif()
if(NOT LLVM_HAS_ASSERTIONS)
  target_compile_definitions(gradsmith-exporter PRIVATE NDEBUG)
endif()

install(TARGETS gradsmith-exporter RUNTIME DESTINATION bin)
