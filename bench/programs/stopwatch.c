/*
 * Times work inside a guest, with no link and no agent in between. Prints each time in seconds.
 *
 *   stopwatch COUNT run PROGRAM [ARGUMENT...]   fork, exec and wait
 *   stopwatch COUNT ask SOCKET LINE ENDING      send LINE, and read an answer that holds ENDING
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void run(char **argv)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        execvp(argv[0], argv);
        _exit(EXIT_FAILURE);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        errx(EXIT_FAILURE, "%s failed", argv[0]);
}

static void ask(const char *path, const char *line, const char *ending)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    char answer[4096];

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        write(fd, line, strlen(line)) < 0)
        err(EXIT_FAILURE, "cannot ask %s", path);

    for (size_t length = 0; !memmem(answer, length, ending, strlen(ending));) {
        ssize_t got = read(fd, answer + length, sizeof answer - length);

        if (got <= 0)
            errx(EXIT_FAILURE, "%s answered: %.*s", path, (int)length, answer);
        length += got;
    }
    close(fd);
}

int main(int argc, char **argv)
{
    int asks = argc == 6 && strcmp(argv[2], "ask") == 0;

    if (!asks && (argc < 4 || strcmp(argv[2], "run") != 0))
        errx(EXIT_FAILURE, "usage: COUNT run PROGRAM [ARGUMENT...] | COUNT ask SOCKET LINE ENDING");

    /* Output is buffered, so the agent stays asleep until the end. */
    for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
        double start = now();

        if (asks)
            ask(argv[3], argv[4], argv[5]);
        else
            run(argv + 3);
        printf("%.9f\n", now() - start);
    }
    return EXIT_SUCCESS;
}
