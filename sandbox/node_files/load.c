/* load [MILLICORES [MIB]]: use that much CPU and memory until SIGTERM. Without arguments, idle. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PERIOD_MICROSECONDS = 100000, PAGE_BYTES = 4096 };

static void quit(int signal_number) { _exit(0); }

static long microseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv) {
  long millicores = argc > 1 ? atol(argv[1]) : 0;
  long bytes = argc > 2 ? atol(argv[2]) << 20 : 0;
  signal(SIGTERM, quit);
  signal(SIGINT, quit);

  volatile char *memory = malloc(bytes + 1);
  for (long offset = 0; offset < bytes; offset += PAGE_BYTES) memory[offset] = 1;

  while (!millicores) pause();
  for (;;) {
    long period_end = microseconds(CLOCK_MONOTONIC) + PERIOD_MICROSECONDS;
    long work_end = microseconds(CLOCK_PROCESS_CPUTIME_ID) + millicores * PERIOD_MICROSECONDS / 1000;
    while (microseconds(CLOCK_PROCESS_CPUTIME_ID) < work_end) {}
    long rest = period_end - microseconds(CLOCK_MONOTONIC);
    if (rest > 0) usleep(rest);
  }
}
