/* What --check runs inside its sandboxes: sbxrun itself, as `sbxrun --probe=NAME PORT`. */
#pragma once

#define PROBE_FLAG "--probe="
/* The port on which the probe `published_ports` listens. */
#define PROBE_PORT 8080

/* Returns the exit status, which is 0 if the feature works. */
int probe_main(const char *name, const char *port);
