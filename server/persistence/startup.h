/* Decides which files to load at start, and loads them on a thread of its own. */
#pragma once

/* Returns when the data is loaded, or at once if that will take a while. False if it has failed by then. */
bool startup_begin(void);

/* Until then the files must be left alone. It changes only while frozen. */
bool startup_is_over(void);

/* Once the loading thread has ended. A load that fails stops the server. */
bool startup_has_failed(void);
