/* Puts the network's settings into effect: where to listen, the TLS files, and room for maxclients. */
#pragma once

/* At start. Lowers maxclients if the process may not open so many files. */
void network_raise_descriptor_limit(void);

/* Reads the certificates and starts listening. Returns false after logging why it could not. */
bool network_start(void);
void network_stop(void);

/* The settings' apply hooks. They do nothing before network_start(). */
const char *network_apply_port(void);
const char *network_apply_bind(void);
const char *network_apply_tls_port(void);
const char *network_apply_tls(void); /* Reads all the files again. */
const char *network_apply_maxclients(void);
