# Fails unless LIBRARY is under 500 KB, and loads only the system's C and C++ libraries.
cmake_minimum_required(VERSION 3.25)

file(SIZE ${LIBRARY} bytes)
message(STATUS "${LIBRARY} has ${bytes} bytes")
if(NOT bytes LESS 500000)
  message(FATAL_ERROR "that is not under 500 KB")
endif()

file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LIBRARY} RESOLVED_DEPENDENCIES_VAR others
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|stdc\\+\\+)\\.so")
if(others)
  message(FATAL_ERROR "it loads ${others}")
endif()
