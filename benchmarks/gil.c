/* Sample the process's CPU time, and count how much of it a thread spends holding the GIL. */
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

int PyGILState_Check(void);

static volatile sig_atomic_t samples, holding;

static void sample(int signal) {
    (void)signal;
    samples++;
    holding += PyGILState_Check();
}

/* Sample every so many microseconds, or stop at 0. Gives the share since the last call. */
double sample_every(int microseconds) {
    struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &timer, NULL);
    double share = samples ? (double)holding / samples : 0;
    samples = holding = 0;
    return share;
}
