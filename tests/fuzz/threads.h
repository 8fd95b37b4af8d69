/* Starting a thread takes far longer than loading a small file does. So the loader's threads can be put off,
 * and each then runs on the thread that joins it. The linker's --wrap routes the calls here. */
#pragma once

void threads_put_off(bool put_off);
