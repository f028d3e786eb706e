# The entry for FetchContent and add_subdirectory. It gives add_gradients(), and builds gradsmith with Cargo
# unless GRADSMITH_EXECUTABLE names one.
cmake_minimum_required(VERSION 3.22...4.0)
project(Gradsmith LANGUAGES NONE)

include(cmake-module/cmake/Gradsmith.cmake)

set(GRADSMITH_CARGO_PROFILE release CACHE STRING "The Cargo profile that gradsmith is built with")
set(GRADSMITH_CARGO_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds gradsmith")
set(executable "${CMAKE_CURRENT_BINARY_DIR}/bin/gradsmith")

if(NOT GRADSMITH_EXECUTABLE)
  find_program(GRADSMITH_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
  if(NOT GRADSMITH_CARGO)
    message(FATAL_ERROR "Building gradsmith needs Cargo, which was not found. Install Rust from "
                        "https://rustup.rs, or set GRADSMITH_EXECUTABLE to an installed gradsmith.")
  endif()
  # It runs on this machine, whatever the project is built for.
  set(for_host --unset=CARGO_BUILD_TARGET --unset=MAKEFLAGS --unset=CMAKE_GENERATOR)
  if(CMAKE_CROSSCOMPILING)
    foreach(variable CC CXX AR CFLAGS CXXFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE)
      list(APPEND for_host --unset=${variable})
    endforeach()
  endif()
  string(REGEX REPLACE "^dev$" debug folder "${GRADSMITH_CARGO_PROFILE}")
  # Cargo knows best what is out of date. The copy outlives neither `clean` nor a change; Cargo's work does.
  add_custom_target(gradsmith_executable
    COMMAND "${CMAKE_COMMAND}" -E env ${for_host} "${GRADSMITH_CARGO}" build --locked --package gradsmith
            --profile "${GRADSMITH_CARGO_PROFILE}" --target-dir "${GRADSMITH_CARGO_TARGET_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${GRADSMITH_CARGO_TARGET_DIR}/${folder}/gradsmith"
            "${executable}"
    BYPRODUCTS "${executable}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Bringing gradsmith up to date"
    USES_TERMINAL VERBATIM)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bin")
endif()
_gradsmith_use_executable("${executable}")
