/* --help and --version. */
#pragma once

/* Prints to standard output and returns true, if `argument` is one of those flags. */
bool usage_print_if_asked(const char *argument);
