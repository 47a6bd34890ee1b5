
# Applies one buildparity cell. CMake includes this after every project() call.
foreach(_buildparity_hook IN LISTS _buildparity_users_hook)
  include("${_buildparity_hook}")
endforeach()

get_property(_buildparity_applied GLOBAL PROPERTY BUILDPARITY_APPLIED)
if(_buildparity_applied)
  return()
endif()
set_property(GLOBAL PROPERTY BUILDPARITY_APPLIED ON)

# A preset for Ninja Multi-Config may set these, which plain Ninja refuses.
foreach(_buildparity_name CMAKE_DEFAULT_BUILD_TYPE CMAKE_DEFAULT_CONFIGS CMAKE_CROSS_CONFIGS)
  unset(${_buildparity_name} CACHE)
endforeach()

# Only the cache is changed, so a project that sets these variables itself still wins, and the audit says so.
if(_buildparity_strips_ndebug_from)
  string(TOUPPER "${_buildparity_strips_ndebug_from}" _buildparity_type)
  set(_buildparity_default_RELEASE "-O3")
  set(_buildparity_default_RELWITHDEBINFO "-O2 -g")
  set(_buildparity_default_MINSIZEREL "-Os")
  foreach(_buildparity_language C CXX CUDA HIP OBJC OBJCXX ASM)
    set(_buildparity_name "CMAKE_${_buildparity_language}_FLAGS_${_buildparity_type}")
    if(DEFINED CACHE{${_buildparity_name}})
      string(REGEX REPLACE "( +[-/]D ?(NDEBUG|QT_NO_DEBUG)(=[^ ]*)?)+ " " " _buildparity_value
        " $CACHE{${_buildparity_name}} ")
      string(STRIP "${_buildparity_value}" _buildparity_value)
    else()
      # A language that the project may enable later.
      set(_buildparity_value "${_buildparity_default_${_buildparity_type}}")
    endif()
    set(${_buildparity_name} "${_buildparity_value}" CACHE STRING "Set by buildparity")
    set_property(CACHE ${_buildparity_name} PROPERTY VALUE "${_buildparity_value}")
  endforeach()
endif()

# Qt's targets give QT_NO_DEBUG to every build type but Debug. It is taken from the target, and not undefined by a
# flag, so that moc sees the same classes as the compiler.
function(_buildparity_keep_qt_asserts variable access)
  string(REPLACE "Core_FOUND" "::Core" core "${variable}")
  if(access STREQUAL "MODIFIED_ACCESS" AND TARGET ${core})
    get_property(defines TARGET ${core} PROPERTY INTERFACE_COMPILE_DEFINITIONS)
    list(FILTER defines EXCLUDE REGEX "(^|:)QT_NO_DEBUG>?$")
    set_property(TARGET ${core} PROPERTY INTERFACE_COMPILE_DEFINITIONS "${defines}")
  endif()
endfunction()
if(_buildparity_keeps_qt_asserts)
  variable_watch(Qt5Core_FOUND _buildparity_keep_qt_asserts)
  variable_watch(Qt6Core_FOUND _buildparity_keep_qt_asserts)
endif()

# LLVMConfig.cmake sets this to what the installed LLVM was built with. The project's flags and lit's `asserts`
# feature follow from it, so it is set back to the cell's value.
function(_buildparity_keep_llvm_assertions variable access value file)
  if(access STREQUAL "MODIFIED_ACCESS" AND file MATCHES "/LLVMConfig\\.cmake$")
    get_property(wanted GLOBAL PROPERTY BUILDPARITY_LLVM_ASSERTIONS)
    set(LLVM_ENABLE_ASSERTIONS "${wanted}" PARENT_SCOPE)
  endif()
endfunction()
if(NOT _buildparity_llvm_assertions STREQUAL "")
  set_property(GLOBAL PROPERTY BUILDPARITY_LLVM_ASSERTIONS "${_buildparity_llvm_assertions}")
  variable_watch(LLVM_ENABLE_ASSERTIONS _buildparity_keep_llvm_assertions)
endif()

# Reading it keeps a preset's `errors` from counting it as unused.
set(_buildparity_unused "${CMAKE_EXPORT_NO_PACKAGE_REGISTRY}")

# Not add_compile_options(), of which CMake warns, and a preset may make that an error.
if(_buildparity_defines)
  set_property(DIRECTORY APPEND PROPERTY COMPILE_OPTIONS
    "$<$<COMPILE_LANGUAGE:C,CXX,CUDA,HIP,OBJC,OBJCXX>:${_buildparity_defines}>")
endif()
if(_buildparity_flags)
  set_property(DIRECTORY APPEND PROPERTY COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C,CXX>:${_buildparity_flags}>")
endif()
if(_buildparity_link_flags)
  set_property(DIRECTORY APPEND PROPERTY LINK_OPTIONS "$<1:${_buildparity_link_flags}>")
endif()

# clang's default, a runtime inside each program, leaves a library unusable from Python.
if(_buildparity_sanitizer AND (CMAKE_C_COMPILER_ID STREQUAL "Clang" OR CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
  set(_buildparity_compiler "${CMAKE_CXX_COMPILER}")
  if(CMAKE_C_COMPILER_ID)
    set(_buildparity_compiler "${CMAKE_C_COMPILER}")
  endif()
  # Not -print-runtime-dir, for which some builds of clang name a folder that does not exist.
  execute_process(COMMAND "${_buildparity_compiler}" -dumpmachine OUTPUT_VARIABLE _buildparity_machine)
  string(REGEX MATCH "^[^-]*" _buildparity_machine "${_buildparity_machine}")
  foreach(_buildparity_name "libclang_rt.asan-${_buildparity_machine}.so" libclang_rt.asan.so)
    execute_process(COMMAND "${_buildparity_compiler}" -print-file-name=${_buildparity_name}
      OUTPUT_VARIABLE _buildparity_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(IS_ABSOLUTE "${_buildparity_runtime}")
      get_filename_component(_buildparity_runtimes "${_buildparity_runtime}" DIRECTORY)
    endif()
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY LINK_OPTIONS -shared-libsan "LINKER:-rpath,${_buildparity_runtimes}")
endif()

get_property(_buildparity_rule GLOBAL PROPERTY RULE_LAUNCH_COMPILE)
if(_buildparity_launcher AND NOT _buildparity_rule)
  foreach(_buildparity_language C CXX)
    if(NOT DEFINED CMAKE_${_buildparity_language}_COMPILER_LAUNCHER
        AND NOT DEFINED ENV{CMAKE_${_buildparity_language}_COMPILER_LAUNCHER})
      set(CMAKE_${_buildparity_language}_COMPILER_LAUNCHER "${_buildparity_launcher}" CACHE STRING "Set by buildparity")
    endif()
  endforeach()
endif()
