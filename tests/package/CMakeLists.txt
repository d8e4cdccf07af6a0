# Installs Ingot, moves the prefix, and uses it as an outside project would.
ingot_tests_need(ingot ingot_c_runtime npu_backend npu_driver)
set(first ${CMAKE_CURRENT_BINARY_DIR}/installed)
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/moved)
add_test(NAME install COMMAND bash -ec "
  rm -rf '${first}' '${prefix}'
  '${CMAKE_COMMAND}' --install '${PROJECT_BINARY_DIR}' --strip --prefix '${first}'
  mv '${first}' '${prefix}'")
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)

# A compile of TOSA loads both MLIR's library and LLVM's.
add_test(NAME installed_command
         COMMAND ${prefix}/bin/ingot compile ${PROJECT_SOURCE_DIR}/tests/frontend/tosa/stored/exported.mlir -o tosa.ingot)
add_test(NAME installed_runtime
         COMMAND ${CMAKE_COMMAND} -DLIBRARY=${prefix}/${CMAKE_INSTALL_LIBDIR}/libingot_runtime.so
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/small_runtime.cmake)
add_test(NAME package COMMAND ${CMAKE_CTEST_COMMAND}
  --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/outside ${CMAKE_CURRENT_BINARY_DIR}/outside
  --build-generator ${CMAKE_GENERATOR}
  --build-options -DCMAKE_PREFIX_PATH=${prefix}
                  -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
# The plug-in is found with no variable set, and is a project of its own too.
add_test(NAME installed_accelerator
         COMMAND ${prefix}/bin/ingot bench ${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx --precision int8
                 --device npu-sim --device cpu --pin conv=0 --runs 1 --warmup 0)
add_test(NAME accelerator_alone
         COMMAND ${CMAKE_COMMAND} --fresh -S ${PROJECT_SOURCE_DIR}/accelerator -B accelerator -G ${CMAKE_GENERATOR}
                 -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
set_tests_properties(installed_command installed_runtime package installed_accelerator accelerator_alone PROPERTIES
                     FIXTURES_REQUIRED installed ENVIRONMENT INGOT_CACHE=0)
