# add_gradients(<target> [EXACT_ORDER] [NUMERICAL_FALLBACK] [GRADIENTS <request>...])
#
# When the whole project has been read, each such target's C++ and CUDA sources are swapped for units, which one
# step writes before the target compiles. That step reads the units' real commands in compile_commands.json.
include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.22)
  message(FATAL_ERROR "gradsmith needs CMake 3.22 or later, and this is ${CMAKE_VERSION}.")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.22...4.0)

include("${CMAKE_CURRENT_LIST_DIR}/GradsmithLinks.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/GradsmithSources.cmake")

set(GRADSMITH_EXECUTABLE "${GRADSMITH_EXECUTABLE}" CACHE FILEPATH "A gradsmith to run in place of the package's own")

function(_gradsmith_use_executable default)
  if(GRADSMITH_EXECUTABLE)
    get_filename_component(default "${GRADSMITH_EXECUTABLE}" ABSOLUTE)
  endif()
  set_property(GLOBAL PROPERTY GRADSMITH_PROGRAM "${default}")
endfunction()

function(add_gradients target)
  set(switches EXACT_ORDER NUMERICAL_FALLBACK)
  cmake_parse_arguments(PARSE_ARGV 1 given "${switches}" "" GRADIENTS)
  if(DEFINED given_UNPARSED_ARGUMENTS OR given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "Write add_gradients(<target> [EXACT_ORDER] [NUMERICAL_FALLBACK] "
                        "[GRADIENTS \"model(x, y)\"...]).")
  endif()
  if("(" IN_LIST given_GRADIENTS)
    message(FATAL_ERROR "Put each request in quotes, or CMake splits it: GRADIENTS \"model(x, y)\".")
  endif()
  _gradsmith_real_name(target)
  _gradsmith_check(${target})

  get_property(known GLOBAL PROPERTY GRADSMITH_TARGETS)
  if(NOT known)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _gradsmith_finish)
  endif()
  if(NOT target IN_LIST known)
    set_property(GLOBAL APPEND PROPERTY GRADSMITH_TARGETS ${target})
    # These two are filled in at the end, but must be made here: a rule serves only the targets of its directory,
    # and a directory has flags of its own.
    add_custom_target(${target}_gradsmith_inputs)
    add_library(${target}_gradsmith_originals OBJECT EXCLUDE_FROM_ALL)
    get_property(home TARGET ${target} PROPERTY BINARY_DIR)
    string(COMPARE EQUAL "${home}" "${CMAKE_CURRENT_BINARY_DIR}" is_called_at_home)
    set_property(TARGET ${target} PROPERTY GRADSMITH_CALLED_AT_HOME ${is_called_at_home})
  endif()
  set_property(TARGET ${target} APPEND PROPERTY GRADSMITH_GRADIENTS ${given_GRADIENTS})
  foreach(switch IN LISTS switches)
    if(given_${switch})
      set_property(TARGET ${target} APPEND_STRING PROPERTY GRADSMITH_SWITCHES "switch ${switch}\n")
    endif()
  endforeach()
endfunction()

function(_gradsmith_check target)
  if(NOT CMAKE_GENERATOR MATCHES "Ninja|Unix Makefiles")
    message(FATAL_ERROR "add_gradients() reads compile_commands.json, and cannot serve the generator "
                        "\"${CMAKE_GENERATOR}\". Use Ninja, Ninja Multi-Config or Unix Makefiles.")
  endif()
  if(NOT TARGET ${target})
    message(FATAL_ERROR "add_gradients: there is no target \"${target}\". Call it after add_executable() or "
                        "add_library().")
  endif()
  get_property(type TARGET ${target} PROPERTY TYPE)
  get_property(is_imported TARGET ${target} PROPERTY IMPORTED)
  if(is_imported OR NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
    message(FATAL_ERROR "add_gradients: this project compiles no sources for \"${target}\". A library of headers "
                        "needs no call: add the targets that include it.")
  endif()
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT "CXX" IN_LIST languages)
    message(FATAL_ERROR "add_gradients: derivatives are C++. Add CXX to the languages of project().")
  endif()
endfunction()

function(_gradsmith_finish)
  get_property(targets GLOBAL PROPERTY GRADSMITH_TARGETS)
  get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  # Each configuration has a folder of its own, whose name is `flavour` when the build is generated.
  set(flavours out)
  set(flavour out)
  if(is_multi_config)
    set(flavours ${CMAKE_CONFIGURATION_TYPES})
    set(flavour "$<CONFIG>")
  endif()
  foreach(target IN LISTS targets)
    _gradsmith_swap_sources(${target})
  endforeach()
  # The steps' own order is no part of what the user wrote, so links are followed before any step is added.
  foreach(target IN LISTS targets)
    _gradsmith_follow_links(${target})
  endforeach()
  foreach(target IN LISTS targets)
    _gradsmith_add_step(${target})
  endforeach()
endfunction()

function(_gradsmith_add_step target)
  get_property(program GLOBAL PROPERTY GRADSMITH_PROGRAM)
  foreach(name FOLDER UNITS LINKS LIBRARIES GRADIENTS SWITCHES)
    string(TOLOWER ${name} variable)
    get_property(${variable} TARGET ${target} PROPERTY GRADSMITH_${name})
  endforeach()
  set(out "${folder}/${flavour}")

  # cmake-module/src/manifest.rs reads this.
  set(manifest "format 1\ndatabase ${CMAKE_BINARY_DIR}/compile_commands.json\nout ${out}\n${switches}")
  foreach(request IN LISTS gradients)
    string(REGEX REPLACE "[ \t\r\n]+" " " request "${request}")
    string(APPEND manifest "gradient ${request}\n")
  endforeach()
  set(byproducts "${out}/runtime.digest")
  # No depfile tells when a new header hides an old one. A unit then changes, and for C sources this file does.
  set(c_headers "${out}/gradsmith_c_headers.h")
  list(APPEND byproducts "${c_headers}")
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:-imacros${c_headers}>")
  if(gradients)
    list(APPEND byproducts "${out}/include/${target}_gradients.h")
  endif()
  foreach(unit IN LISTS units)
    list(APPEND byproducts "${out}/${unit}")
  endforeach()
  foreach(owner ${target} ${libraries})
    get_property(description TARGET ${owner} PROPERTY GRADSMITH_DESCRIPTION)
    string(APPEND manifest "${description}")
    _gradsmith_add_detached_units(${target} ${owner})
  endforeach()
  string(APPEND manifest "${links}")
  if(NOT CMAKE_GENERATOR MATCHES Ninja)
    string(APPEND manifest "byproducts untracked\n")
  endif()
  file(GENERATE OUTPUT "${out}.txt" CONTENT "${manifest}" TARGET ${target})
  # If the folder is deleted, the next build configures again, which brings the manifest back.
  if(NOT EXISTS "${folder}/configured")
    file(WRITE "${folder}/configured" "")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/configured")

  # Make has no `restat`, so the one output is a stamp, and what may stay untouched is a byproduct.
  add_custom_command(OUTPUT "${out}/stamp"
    COMMAND "${program}" cmake-step "${out}.txt"
    BYPRODUCTS ${byproducts}
    DEPENDS "${program}" "${out}.txt"
    DEPFILE "${out}.d"
    COMMENT "Generating derivatives for ${target}"
    VERBATIM)
  add_custom_target(${target}_gradsmith DEPENDS "${out}/stamp")
  add_custom_target(${target}_watch COMMAND "${program}" cmake-step --watch "${out}.txt" USES_TERMINAL VERBATIM)
  set_property(TARGET ${target}_gradsmith PROPERTY ADDITIONAL_CLEAN_FILES "${out}")
  if(TARGET gradsmith_executable)
    add_dependencies(${target}_gradsmith_inputs gradsmith_executable)
  endif()
  foreach(dependent gradsmith watch gradsmith_originals)
    add_dependencies(${target}_${dependent} ${target}_gradsmith_inputs)
  endforeach()
  add_dependencies(${target} ${target}_gradsmith)

  target_include_directories(${target} BEFORE PUBLIC "$<BUILD_INTERFACE:${out}/include>")
  set_property(TARGET ${target} PROPERTY EXPORT_COMPILE_COMMANDS ON)
endfunction()

cmake_policy(POP)
