/* The optional HTTP port, for /metrics, /livez and /readyz. It has threads of its own. */
#pragma once

/* Connections at once, on each address. */
enum { HTTP_CONNECTIONS_MAX = 64 };

/* Opens the port, if there is one. Returns false after logging why it could not. */
bool http_listen(void);

/* Starts answering. Call once loading has begun, so that the server never looks ready before it. */
void http_start(void);

/* Call before the homes stop. */
void http_stop(void);
