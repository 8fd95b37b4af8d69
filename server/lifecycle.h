/* Starting and stopping the server. */
#pragma once

/* The Redis version whose behaviour sherd matches, which INFO and HELLO report. */
#define REDIS_VERSION "8.8.0"

/* Serves clients with the loaded configuration until told to stop. Returns the exit status. */
int server_run(void);

/* Asks the server to stop. Any thread may call it. */
void server_stop(void);

/* A running script polls this, so that it cannot hold up a stop. */
bool server_is_stopping(void);

/* "io_uring" or "epoll". */
const char *server_io_backend(void);
