/* Puts the tls-* settings into effect. */
#pragma once

#include <stdbool.h>

/* Reads the certificates, if anything uses TLS. Returns false after logging why it could not. */
bool tls_settings_start(void);

/* The apply hook of the tls-* settings: once the server has started, it reads all the files again. */
const char *tls_settings_apply(void);
