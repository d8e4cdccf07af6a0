#include "ingot/tools/command.hpp"

int main(int argument_count, char** arguments) { return ingot::run_command(argument_count, arguments); }
