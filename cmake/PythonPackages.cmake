# Some of what the build needs is published only in Python packages, which requirements/build.txt lists.

block(PROPAGATE Python_EXECUTABLE)
  list(APPEND CMAKE_PROGRAM_PATH ${PROJECT_SOURCE_DIR}/.venv/bin)  # where ./dev installs them
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endblock()

# ingot_find_python_package(VARIABLE PACKAGE) sets the variable to the folder of a package, which it does not import.
function(ingot_find_python_package variable package)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "from importlib.util import find_spec; print(find_spec('${package}').origin)"
    OUTPUT_VARIABLE init OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "The build needs the Python package ${package}, which ${Python_EXECUTABLE} lacks. Run "
                        "`pip install -r requirements/build.txt`, or name another Python with -DPython_EXECUTABLE.")
  endif()
  cmake_path(GET init PARENT_PATH folder)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()
