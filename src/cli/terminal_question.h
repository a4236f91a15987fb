/* Puts the questions of --ask to the person at the controlling terminal. */
#pragma once

#include "policy/invocation.h"

/* Makes the terminal this process's asker. Returns false if there is none. */
bool terminal_questions_start(const struct invocation *invocation);
