# The C++ files here are seeded random programs that every back end must compute as the interpreter does. cpu/ runs
# them for each CPU target, and gpu/ for each device.
ingot_test_program(backend_test ingot_driver)

add_subdirectory(cpu)
add_subdirectory(gpu)
