/* For the linker's --wrap: calls of `name` from other files arrive at WRAPPED(name), and REAL(name) is the
 * original. CMakeLists.txt lists the names. */
#pragma once

#define WRAPPED(name) __wrap_##name
#define REAL(name) __real_##name
#define DECLARE_WRAP(name) typeof(name) WRAPPED(name), REAL(name)
