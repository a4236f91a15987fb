/* Fills in the files of plan/trust.h: the caller's roots and the run's authority. */
#pragma once

#include "plan/trust.h"
#include "proxy/roots.h"

/* Makes the authority. `fds` has one for each enum trust_file, or -1 for the last. */
int trust_files_write(const int *fds, const struct roots *roots, struct error *error);
