/* The monotonic clock. */
#pragma once

/* Seconds since some moment in the past. */
double clock_now(void);
