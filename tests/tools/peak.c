// Runs a command and writes its peak memory in KiB to a file. usage: peak FILE COMMAND...
// A child of Python would start with Python's own peak.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
    if (count < 3)
        return 2;
    pid_t child = fork();
    if (child == 0) {
        execvp(arguments[2], arguments + 2);
        _exit(127);
    }
    int status = 0;
    struct rusage usage;
    FILE *file = wait4(child, &status, 0, &usage) == child ? fopen(arguments[1], "w") : NULL;
    if (!file)
        return 126;
    fprintf(file, "%ld\n", usage.ru_maxrss);
    return fclose(file) == 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 125;
}
