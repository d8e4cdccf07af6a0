# Installs Ingot, moves the prefix, and uses it as an outside project would.
set(first ${CMAKE_CURRENT_BINARY_DIR}/installed)
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/moved)
add_test(NAME install COMMAND bash -ec "
  rm -rf '${first}' '${prefix}'
  '${CMAKE_COMMAND}' --install '${PROJECT_BINARY_DIR}' --strip --prefix '${first}'
  mv '${first}' '${prefix}'")
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)

# A compile of TOSA loads both MLIR's library and LLVM's.
add_test(NAME installed_command
         COMMAND ${prefix}/bin/ingot compile ${PROJECT_SOURCE_DIR}/tests/python/stored/tosa/exported.mlir -o tosa.ingot)
add_test(NAME installed_runtime
         COMMAND ${CMAKE_COMMAND} -DLIBRARY=${prefix}/${CMAKE_INSTALL_LIBDIR}/libingot_runtime.so
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/small_runtime.cmake)
add_test(NAME package COMMAND ${CMAKE_CTEST_COMMAND}
  --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/outside ${CMAKE_CURRENT_BINARY_DIR}/outside
  --build-generator ${CMAKE_GENERATOR}
  --build-options -DCMAKE_PREFIX_PATH=${prefix}
                  -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
set_tests_properties(installed_command installed_runtime package PROPERTIES
                     FIXTURES_REQUIRED installed ENVIRONMENT INGOT_CACHE=0)
