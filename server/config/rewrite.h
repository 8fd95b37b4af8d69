/* CONFIG REWRITE: brings the config file up to date, and keeps its comments and order. */
#pragma once

/* While frozen. Returns nullptr, or the reason for failure. */
const char *config_rewrite(void);
