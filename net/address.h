/* The addresses of a connected socket. */
#pragma once

enum { ADDRESS_TEXT_MAX = 128 };

/* As CLIENT LIST shows them: "127.0.0.1:6379", "[::1]:6379" or "/path/of/socket:0". */
void address_of_peer(int fd, char text[ADDRESS_TEXT_MAX]);
void address_of_local(int fd, char text[ADDRESS_TEXT_MAX]);

bool address_is_unix(int fd);

/* Whether the peer came through loopback or a Unix socket. */
bool address_is_local(int fd);
